import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Backlog } from "./backlog.ts";

Deno.test("a backlog gives back what was added, in order", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.uint8Array({ maxLength: 40 }), fc.nat(40))), (steps) => {
      const backlog = new Backlog();
      const expected = [];
      for (const [added, dropped] of steps) {
        backlog.add(added);
        expected.push(...added);
        backlog.drop(expected.splice(0, dropped).length);
        assert.deepEqual([...backlog.bytes], expected);
      }
    }),
  );
});
