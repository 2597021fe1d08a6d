import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { FileError, SandboxLost } from "../../lib/protocol/errors.ts";
import { GuestLink } from "../../lib/sandbox/guest/client/guest_link.ts";
import { damaged, fuzz, someOf } from "./fuzzing.ts";

const ANSWERS = [
  { op: "output", id: 1, stream: "stdout" },
  { op: "output", id: 1, stream: "stderr" },
  { op: "credit", id: 1, bytes: 0 },
  { op: "exit", id: 1, code: 0, inputTaken: 0 },
  { op: "end", id: 1 },
  { op: "done", id: 2, value: { size: 4 } },
  { op: "done", id: 2, value: { size: -4 } },
  { op: "failed", id: 2, code: "ENOENT", message: "gone" },
  { op: "accepted", id: -1, port: 80 },
].map((answer) => JSON.stringify(answer));

function frame(header) {
  const lengths = new Uint32Array([Buffer.byteLength(header), 4]);
  return Buffer.concat([new Uint8Array(lengths.buffer), Buffer.from(header), Buffer.from("body")]);
}

const speech = fc.oneof(
  damaged(someOf(ANSWERS).map((headers) => Buffer.concat(headers.map(frame)))),
  fc.tuple(someOf(ANSWERS, 2), damaged(fc.constantFrom(...ANSWERS)))
    .map(([sound, last]) => new Uint8Array(Buffer.concat([...sound, last].map(frame)))),
);

Deno.test("fuzz: whatever a guest says, its link ends, and a request gets a sound answer", async () => {
  await fuzz(400, fc.tuple(speech, fc.integer({ min: 5, max: 300 })), async ([bytes, step]) => {
    const readable = new ReadableStream({
      start(stream) {
        for (let at = 0; at < bytes.length; at += step) stream.enqueue(bytes.slice(at, at + step));
        stream.close();
      },
    });
    const link = new GuestLink({ readable, writable: new WritableStream() });
    link.open({ op: "spawn", spec: { argv: ["true"] } }, () => Promise.resolve());
    const asked = link.request({ op: "read", path: "a", offset: 0, length: 4 }).catch((e) => e);
    assert.ok([undefined, "its guest broke the protocol"].includes(await link.broken));
    link.close("over");
    const answer = await asked;
    if (answer instanceof FileError || answer instanceof SandboxLost) return;
    assert.ok(Number.isSafeInteger(answer.value.size) && answer.value.size >= 0);
  });
});
