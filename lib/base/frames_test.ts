import assert from "node:assert/strict";
import * as fc from "fast-check";
import { encodeFrame, FrameDecoder } from "./frames.ts";

Deno.test("a single frame survives being split anywhere", () => {
  const property = fc.property(
    fc.string({ unit: "grapheme" }),
    fc.uint8Array(),
    fc.integer({ min: 1, max: 20 }),
    (text, body, step) => {
      const bytes = encodeFrame({ text }, body);
      const decoder = new FrameDecoder();
      const results = [];
      for (let at = 0; at < bytes.length; at += step) {
        results.push(decoder.pushSingle(bytes.subarray(at, at + step)));
      }
      assert.deepEqual(results.pop(), { header: { text }, body });
      assert.ok(results.every((result) => result === undefined));
    },
  );
  fc.assert(property, { seed: 1 });
});

Deno.test("frames survive being split anywhere", () => {
  const frames = fc.array(fc.record({ header: fc.string(), body: fc.uint8Array() }));
  fc.assert(
    fc.property(frames, fc.integer({ min: 1, max: 40 }), (sent, step) => {
      const bytes = new Uint8Array(
        sent.flatMap(({ header, body }) => [...encodeFrame(header, body)]),
      );
      const decoder = new FrameDecoder();
      const received = [];
      for (let at = 0; at < bytes.length; at += step) {
        received.push(...decoder.push(bytes.subarray(at, at + step)));
      }
      assert.deepEqual(received, sent.map((each) => ({ ...each })));
    }),
    { seed: 2 },
  );
});
