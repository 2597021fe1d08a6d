import assert from "node:assert/strict";
import * as fc from "fast-check";
import { encodeHead, FrameDecoder } from "../../../base/frames.ts";
import { GuestLink } from "./guest_link.ts";

const frame = (header, body = new Uint8Array(0)) =>
  new Uint8Array([...encodeHead(header, body.length), ...body]);

/** A link whose guest says `chunks` and then falls silent. */
function linkHearing(chunks) {
  const readable = new ReadableStream({
    start: (controller) => chunks.forEach((chunk) => controller.enqueue(chunk)),
  });
  return new GuestLink({ readable, writable: new WritableStream() });
}

Deno.test("frames survive being split anywhere", () => {
  const frames = fc.array(fc.record({ header: fc.string(), body: fc.uint8Array() }));
  fc.assert(
    fc.property(frames, fc.integer({ min: 1, max: 40 }), (sent, step) => {
      const bytes = new Uint8Array(sent.flatMap(({ header, body }) => [...frame(header, body)]));
      const decoder = new FrameDecoder();
      const heard = [];
      for (let at = 0; at < bytes.length; at += step) {
        heard.push(...decoder.push(bytes.subarray(at, at + step)));
      }
      assert.deepEqual(heard, sent.map((each) => ({ ...each })));
    }),
    { seed: 2 },
  );
});

Deno.test("a guest that sends garbage, lies or floods breaks its link", async () => {
  const output = { op: "output", id: 1, stream: "stdout" };
  const misdeeds = [
    [new TextEncoder().encode("not a frame at all")],
    [frame({ op: "unheard of", id: 1 })],
    [frame({ op: "exit", id: 1, code: 999 })],
    [frame({ op: "exit", id: 7, code: 0 })],
    [frame({ op: "done", id: 7 })],
    [frame({ op: "end", id: 1 })],
    [frame({ op: "credit", id: 1, bytes: 1 })],
    [frame({ op: "accepted", id: -1, port: 80 })],
    Array(40_000).fill(frame(output)),
  ];
  for (const chunks of misdeeds) {
    const link = linkHearing(chunks);
    link.open({ op: "spawn", spec: { argv: ["true"] } }, () => new Promise(() => {}));
    assert.equal(await link.broken, "its guest broke the protocol");
  }
});

Deno.test("a guest that hangs breaks its link, and what waited is lost", async () => {
  const link = linkHearing([]);
  const asked = link.request({ op: "busy" }, { patienceMs: 1 });
  link.close(await link.broken);
  await assert.rejects(asked, /stopped answering/);
});
