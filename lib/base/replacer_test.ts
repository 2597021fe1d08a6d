import assert from "node:assert/strict";
import * as fc from "fast-check";
import { fromLatin1, latin1, Replacer, StreamReplacer } from "./replacer.ts";

const text = (minLength) =>
  fc.string({ unit: fc.constantFrom(..."ab.\xff"), minLength, maxLength: 6 });

Deno.test("a stream gives the same result however it is cut", () => {
  fc.assert(
    fc.property(fc.array(text(1), { maxLength: 4 }), fc.array(text(0)), (sought, pieces) => {
      const replacer = new Replacer(sought.map((each, index) => [each, `<${index}>`]));
      const stream = new StreamReplacer(() => replacer);
      const given = [...pieces.map((piece) => stream.push(fromLatin1(piece))), stream.flush()];
      assert.equal(given.map(latin1).join(""), replacer.all(pieces.join("")));
    }),
    { numRuns: 2000 },
  );
});

Deno.test("the longer string wins, and only what may begin one is held back", () => {
  const replacer = new Replacer([["a.c", "1"], ["a.cd", "$&"]]);
  assert.equal(replacer.all("abc a.c a.cd"), "abc 1 $&");
  assert.deepEqual(replacer.start("a.cd a a."), { done: "$& a ", rest: "a." });
  assert.equal(replacer.sameLength().all("a.c!"), "1__!");
});
