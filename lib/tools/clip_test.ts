import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { decode, headOf, tailOf } from "./clip.ts";

const budgets = fc.record({ bytes: fc.nat(40), lines: fc.integer({ min: 1, max: 5 }) });

Deno.test("a head and a tail keep to their budget and split no character", () => {
  const texts = fc.string({ unit: fc.constantFrom("a", "\n", "é", "€", "😀"), maxLength: 40 });
  const property = fc.property(texts, budgets, (text, budget) => {
    const [head, tail] = [headOf, tailOf].map((cut) => decode(cut(Buffer.from(text), budget)));
    assert.ok(text.startsWith(head) && text.endsWith(tail));
    for (const part of [head, tail]) {
      assert.ok(Buffer.byteLength(part) <= budget.bytes);
      assert.ok(part.replace(/\n$/, "").split("\n").length <= budget.lines);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

Deno.test("bytes that are not text keep to the budget once decoded", () => {
  const property = fc.property(fc.uint8Array({ minLength: 30 }), budgets, (bytes, budget) => {
    for (const cut of [headOf, tailOf]) {
      assert.ok(Buffer.byteLength(decode(cut(bytes, budget))) <= budget.bytes);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
