import assert from "node:assert/strict";
import { encodeFrame } from "../../../base/frames.ts";
import { GuestLink } from "./guest_link.ts";

/** A link whose guest sends `chunks` and then nothing more. */
function linkReceiving(chunks) {
  const readable = new ReadableStream({
    start: (controller) => chunks.forEach((chunk) => controller.enqueue(chunk)),
  });
  return new GuestLink({ readable, writable: new WritableStream() });
}

Deno.test("a guest that sends garbage, lies or floods breaks its link", async () => {
  const output = { op: "output", id: 1, stream: "stdout" };
  const violations = [
    [new TextEncoder().encode("not a frame at all")],
    [encodeFrame({ op: "unheard of", id: 1 })],
    [encodeFrame({ op: "exit", id: 1, code: 999 })],
    [encodeFrame({ op: "exit", id: 7, code: 0 })],
    [encodeFrame({ op: "done", id: 7 })],
    [encodeFrame({ op: "end", id: 1 })],
    [encodeFrame({ op: "credit", id: 1, bytes: 1 })],
    [encodeFrame({ op: "accepted", id: -1, port: 80 })],
    Array(40_000).fill(encodeFrame(output)),
  ];
  for (const chunks of violations) {
    const link = linkReceiving(chunks);
    link.open({ op: "spawn", spec: { argv: ["true"] } }, () => new Promise(() => {}));
    assert.equal(await link.broken, "its guest broke the protocol");
  }
});

Deno.test("a guest that hangs breaks its link, and what waited is lost", async () => {
  const link = linkReceiving([]);
  const asked = link.request({ op: "busy" }, { timeoutMs: 1 });
  link.close(await link.broken);
  await assert.rejects(asked, /stopped answering/);
});
