import assert from "node:assert/strict";
import { LinePattern } from "./line_pattern.ts";

Deno.test("POSIX, Perl and Rust spellings match as they do at home", () => {
  for (
    const [pattern, matching, other] of [
      ["^[[:space:]]*[[:upper:][:digit:]]+$", " Ä1", " a1"],
      ["[^[:punct:]]", "a", "[-]"],
      ["[]a]x[\\w-.]", "]x-", "]x,"],
      ["[a-c&&]", "&", "d"],
      ["\\<in\\>", "a in b", "bin"],
      ["\\bGr\\w+e\\b", "Größe", "äGröße"],
      ["^[^\\W\\d]+$", "größe", "a1"],
      ["\\Aa\\h\\x{41}\\z", "a\tA", "a\tAA"],
      ["(?P<n>a)\\1", "aa", "ab"],
      ["\\p{Greek}\\pL", "αb", "ab"],
      ["\\Qa.b\\E+", "a.bb", "axb"],
      ["f\\(\\) {", "f() {", "f()"],
      ['\\"a\\-b\\" }]', '"a-b" }]', "a-b"],
      ["^a{,2}b{2}$", "bb", "aaabb"],
      ["colou?r|gr(a|e)y", "grey", "colr"],
      ["x|(?i)Need", "NEED", "nee"],
      ["(?i:a)b", "Ab", "AB"],
      ["a(?!b)", "ac", "ab"],
      ["^.$", "😀\r", "ab"],
      ["😀+\\r$", "😀\r", "😀"],
      ["\\s$", "a \r", "a\r"],
    ]
  ) {
    const compiled = new LinePattern(pattern);
    assert.ok(compiled.find(matching) >= 0, pattern);
    assert.equal(compiled.find(other), -1, pattern);
  }
});

Deno.test("a pattern that cannot be read is refused, and never matches nothing", () => {
  for (const pattern of ["[a", "a\\", "*a", "[[:nope:]]", "\\y", "a)"]) {
    assert.throws(() => new LinePattern(pattern), /the pattern/, pattern);
  }
});
