import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Journal, JournalError } from "../../olliesrv/session/journal/journal.ts";
import { JournalWriter } from "../../olliesrv/session/journal/writer.ts";
import { damaged, fuzz, quickFolder, someOf } from "./fuzzing.ts";

const request = { cwd: "/work", policy: {} };
const HEADER = { type: "session", format: 1, name: "one", request, settings: {}, at: 1 };
const usage = { input: 5, output: 2, cost: 0.5 };
const calling = (text) => ({
  role: "assistant",
  text: "é",
  calls: [{ id: "c", name: "bash", arguments: text }],
});
const RECORDS = [
  ...["plan", "denial", "environment", "system", "text", "reasoning", "note", "notice", "steer"]
    .map((type) => ({ type, text: "a\nb" })),
  ...["steered", "retracted", "clear"].map((type) => ({ type })),
  ...['{"command":"ls"}', "null", "{"].flatMap((text) =>
    [["x"], []].map((ids) => ({ type: "assistant", message: calling(text), usage, ids }))
  ),
  ...[-1, 0, 1, 99].map((dropped) => ({ type: "compacted", text: "short", dropped })),
  ...["a.test", ""].map((host) => ({ type: "allow", host })),
  { type: "prompt", turn: 1, text: "go", at: 2 },
  { type: "start", turn: 1, at: 3 },
  { type: "withdrawn", turn: 1 },
  { type: "command", id: "x", command: "ls" },
  { type: "call", id: "x" },
  { type: "result", id: "x", text: "out", isError: false, exitCode: 0 },
  { type: "retry", reason: "cut", delayMs: 1000 },
  { type: "inherited", from: "two", messages: [calling("{}")] },
  { type: "checkpoint", edge: "before", id: "k" },
  { type: "undone", turn: 1, files: 2 },
  { type: "end", turn: 1, outcome: "done", reply: "ok", at: 4 },
  { type: "summary", name: "one", cwd: "/work", settings: {} },
];
const OWNER = { redact: (text) => text, changed() {} };
const whole = someOf(RECORDS, 16)
  .map((records) => [HEADER, ...records].map((record) => `${JSON.stringify(record)}\n`).join(""));
const content = fc.oneof(damaged(whole), whole.map((text) => new TextEncoder().encode(text)));

Deno.test("fuzz: a journal is refused untouched, or loads and takes more", async () => {
  using folder = quickFolder();
  const path = `${folder.path}/journal`;
  const load = () => new JournalWriter(new Journal(path), OWNER);
  await fuzz(250, content, (bytes) => {
    Deno.writeFileSync(path, bytes);
    new Journal(path).readSummary();
    let live;
    try {
      live = load();
    } catch (error) {
      if (!(error instanceof JournalError)) throw error;
      return assert.deepEqual(Deno.readFileSync(path), bytes);
    }
    live.append({ type: "prompt", turn: 7, text: "kept", at: 9 });
    const { history } = load();
    assert.equal(history.queue.get(7), "kept");
    assert.deepEqual(history.conversation.messages, live.history.conversation.messages);
    const kept = bytes.subarray(0, bytes.lastIndexOf(0x0a) + 1);
    assert.deepEqual(Deno.readFileSync(path).subarray(0, kept.length), kept);
  });
});
