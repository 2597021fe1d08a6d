import assert from "node:assert/strict";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { temporaryFolder } from "../../../tests/support/shared.ts";
import { eventually } from "../../../tests/support/world.ts";
import { Journal } from "./journal.ts";
import { LazyJournalWriter } from "./lazy_writer.ts";
import { FORMAT } from "./records.ts";

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

Deno.test("a history at rest leaves memory, and comes back whole", async () => {
  const folder = temporaryFolder("ollie-lazy-");
  using _removal = { [Symbol.dispose]: () => Deno.removeSync(folder, { recursive: true }) };
  const journal = new Journal(join(folder, "one.jsonl"));
  const [named, request] = [{ name: "old", settings: {} }, { cwd: "/work", policy: {} }];
  await journal.create([{ type: "session", format: FORMAT, ...named, request, at: 0 }]);
  const owner = { redact: (text) => text, changed() {}, unloaded() {} };
  const lazy = new LazyJournalWriter(journal, { ...named, cwd: "/work" }, owner, 1);

  lazy.load().append({ type: "plan", text: "kept" });
  lazy.load().append({ type: "rename", name: "new" });
  const history = new WeakRef(lazy.load().history);
  lazy.release();
  await eventually("the history is freed", () => {
    collectGarbage();
    return history.deref() === undefined;
  });

  assert.equal(lazy.summary.name, "new");
  assert.equal(journal.readSummary().name, "new");
  assert.equal(lazy.load().history.plan, "kept");
});
