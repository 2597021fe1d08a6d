import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { applyEdits } from "./apply_edits.ts";

const edit = (file, ...pairs) =>
  Buffer.from(
    applyEdits(Buffer.from(file, "latin1"), pairs.map(([old, fresh]) => ({ old, new: fresh }))),
  ).toString("latin1");

Deno.test("an edit changes no byte beyond what it names", () => {
  for (
    const [file, pair, expected] of [
      ["\xef\xbb\xbfa\r\nb\r\n", ["a\nb", "x\ny\nz"], "\xef\xbb\xbfx\r\ny\r\nz\r\n"],
      ["a\r\nb\nc\r\nd\n", ["a\nb\nc\nd", "A\nb\nc\nD"], "A\r\nb\nc\r\nD\n"],
      ["a\r\nb\nc\r\n", ["b", "b\nb2"], "a\r\nb\nb2\nc\r\n"],
      ["a\r\nb", ["b", "b\nc"], "a\r\nb\r\nc"],
      ["a\r\nb\r\nc\r\n", ["\nb", ""], "a\r\nc\r\n"],
      ["a\nb\n", ["a\r\nb", "c\r\nd"], "c\nd\n"],
      ["caf\xe9 \xff x", ["x", "$&"], "caf\xe9 \xff $&"],
      ["\xc3\xa9", ["é", "è"], "\xc3\xa8"],
    ]
  ) assert.equal(edit(file, pair), expected);
});

Deno.test("edits apply in order, and a failed one says how to mend it", () => {
  assert.equal(edit("a", ["a", "b"], ["b", "c"]), "c");
  assert.throws(() => edit("a\nb\na", ["b", "c"], ["a", "x"]), /Edit 2 of 2.*lines 1, 3/);
  assert.throws(() => edit("aaa", ["aa", "b"]), /more than once/);
  assert.throws(() => edit("x\n\tif (a)\n\t\tb\n", ["  if (a)\n  b", ""]), /line 2:\n\tif \(a\)\n/);
  assert.throws(() => edit("a", ["z", ""]), /Read the file/);
  assert.throws(() => edit("\xe9", ["\ufffd", "\ufffd!"]), /not UTF-8/);
  assert.throws(() => edit("a", ["a", "a"]), /same as old/);
});
