import assert from "node:assert/strict";
import * as fc from "fast-check";
import { encodeMessage, MessageAssembler } from "./message.ts";

Deno.test("a message survives being split anywhere", () => {
  const property = fc.property(
    fc.string({ unit: "grapheme" }),
    fc.uint8Array(),
    fc.integer({ min: 1, max: 20 }),
    (text, body, step) => {
      const bytes = encodeMessage({ header: { text }, body });
      const assembler = new MessageAssembler();
      const results = [];
      for (let at = 0; at < bytes.length; at += step) {
        results.push(assembler.add(bytes.subarray(at, at + step)));
      }
      assert.deepEqual(results.pop(), { header: { text }, body });
      assert.ok(results.every((result) => result === undefined));
    },
  );
  fc.assert(property, { seed: 1 });
});
