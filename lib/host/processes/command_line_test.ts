import assert from "node:assert/strict";
import { splitCommandLine } from "./command_line.ts";

Deno.test("a command line has quotes and ~/, and nothing else", () => {
  const words = splitCommandLine(`~/'a b' '~/c' "d\\"e" f\\ g $(x); ''`, "it");
  assert.deepEqual(words.map(({ text }) => text), ["a b", "~/c", 'd"e', "f g", "$(x);", ""]);
  assert.deepEqual(words.slice(0, 2).map(({ inHome }) => inHome), [true, false]);
  for (const line of ["", " ", "a 'b", 'a "b', "a\\"]) {
    assert.throws(() => splitCommandLine(line, "it"), /quotes closed/);
  }
});
