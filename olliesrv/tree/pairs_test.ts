import assert from "node:assert/strict";
import { shellQuote } from "../../lib/base/shell_quote.ts";
import { splitPairs } from "./pairs.ts";

const TEXT = `# it's a comment\ncwd='/a b' name="say \\"hi\\""\r\nmodel=a=b\\ c empty=`;
const PAIRS = [["cwd", "/a b"], ["name", 'say "hi"'], ["model", "a=b c"], ["empty", ""]];

Deno.test("pairs read the same wherever the text is split", () => {
  for (let cut = 0; cut <= TEXT.length; cut++) {
    const first = splitPairs(TEXT.slice(0, cut), false);
    const second = splitPairs(first.rest + TEXT.slice(cut), true);
    assert.deepEqual([...first.pairs, ...second.pairs], PAIRS, `cut at ${cut}`);
  }
});

Deno.test("a shell-quoted value comes back unchanged", () => {
  for (const value of ["it's", "a\nb=c", '"\\', "$HOME # x"]) {
    assert.deepEqual(splitPairs(`k=${shellQuote(value)}`, true).pairs, [["k", value]]);
  }
});

Deno.test("a word that is no pair is named", () => {
  assert.throws(() => splitPairs("cwd=/a b\n", false), /"b" is not KEY=VALUE/);
  assert.throws(() => splitPairs("cwd='/a\n", true), /open quote/);
});
