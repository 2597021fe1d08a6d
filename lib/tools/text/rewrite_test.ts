import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { applyEdits } from "./apply_edits.ts";
import { rewrite } from "./rewrite.ts";
import { bytesOf, shownTextOf } from "./shown_text.ts";

const [ONE, TWO] = ["sk-first-0123456789", "sk-second-0123456789"];
const redact = (text) => text.replaceAll(ONE, "[key]").replaceAll(TWO, "[key]");
const bytes = (text) => Buffer.from(text, "latin1");
const latin1 = (data) => Buffer.from(data).toString("latin1");
const write = (file, content) => latin1(rewrite(bytes(file), content, redact).data);
const edit = (file, old, fresh) => latin1(applyEdits(bytes(file), [{ old, new: fresh }], redact));

Deno.test("a write keeps the bytes of each line that comes back unchanged", () => {
  const twins = `[a]\nk=${ONE}\nx=1\n[b]\nk=${TWO}\n`;
  for (
    const [file, content, expected] of [
      [`A=${ONE}\nB=${TWO}\nC=1`, "C=2\nB=[key]\nA=[key]", `C=2\nB=${TWO}\nA=${ONE}`],
      [`A=${ONE}\nB=1\n`, "B=2\n", "B=2\n"],
      [twins, redact(twins).replace("x=1", "x=2\ny=3"), twins.replace("x=1", "x=2\ny=3")],
      [`k=${ONE}\nm[key]\n`, "k=[key]\nm[key]++\n", `k=${ONE}\nm[key]++\n`],
      ["a\n", "m[key] \ufffd\n", "m[key] \xef\xbf\xbd\n"],
      ["Gr\xf6\xdfe\nn=1\n", "n=2\nGr\ufffd\ufffde\n", "n=2\nGr\xf6\xdfe\n"],
      ["\xc3\xa9\xc3\xa9\n\xff\n", "è\n\ufffd\n", "\xc3\xa8\n\xff\n"],
      ["\xef\xbb\xbfa\r\nb\r\n", "a\nc\n", "\xef\xbb\xbfa\r\nc\r\n"],
      ["\xef\xbb\xbfa", "\ufeffb", "\xef\xbb\xbfb"],
      ["a\r\nb\nc\r\nd\r\n", "x\nb\ny\r\n", "x\r\nb\ny\r\n"],
      ["a\n", "b\r\n", "b\r\n"],
      ["\0\xff\r\n", "é\n", "\xc3\xa9\n"],
    ]
  ) assert.equal(write(file, content), expected);
});

Deno.test("a write that would have to guess is refused", () => {
  for (
    const [file, content, cause] of [
      [`A=${ONE}\n`, "\nB=[key]\n", /line 2 is new or changed.*stands for a key/],
      [`A=${ONE}\n`, "A=[key]\nB=[key]\n", /line 2 is new or changed/],
      [`A=${ONE}\nm[key]\n`, "B=[key]\nm[key]\n", /line 1 is new or changed/],
      [`A=${ONE}\n`, "A=[key]\nA=[key]\n", /cannot be copied/],
      [`k=${ONE}\nk=${TWO}\n`, "k=[key]\n", /several old lines/],
      [`a\nk=${ONE}\nb\nk=${TWO}\nz`, "b\nk=[key]\na\nk=[key]\nz", /several old lines/],
      ["Gr\xf6\xdfe=1\n", "Gr\ufffd\ufffde=2\n", /not UTF-8.*use edit/],
      ["Gr\xf6\xdfe=1\n", "Größe=1\n", /adds ö.*iconv/],
      ["\xff\xfea\0", "a", /UTF-16/],
    ]
  ) assert.throws(() => write(file, content), cause);
});

Deno.test("an edit matches what the model sees, and keeps what it does not", () => {
  const file = `A=${ONE} # old\nGr\xf6\xdfe=1\nn=1\n`;
  const shown = "A=[key] # old\nGr\ufffd\ufffde=1\nn=1";
  assert.equal(edit(file, shown, `top\n${shown}0`), `top\n${file.replace("n=1", "n=10")}`);
  assert.equal(edit(file, "# old", "# new"), file.replace("old", "new"));
  assert.equal(edit(file, "e=1", "e=2"), file.replace("e=1", "e=2"));
  assert.equal(edit(file, "[key]", "none"), file.replace(ONE, "none"));
  for (
    const [old, fresh, cause] of [
      ["A=[key]", "B=[key]", /stands for a key/],
      ["n=1", "n=[key]", /stands for a key/],
      ["n=1", "n=1\nA=[key] # old", /stands for a key/],
      ["A=[k", "A=", /a part of/],
      ["sk-first", "x", /not found/],
      ["\ufffde=1", "\ufffde=2", /not UTF-8/],
      ["n=1", "n=é", /mix two encodings/],
    ]
  ) assert.throws(() => edit(file, old, fresh), cause);
  // The quote of the closest text is cut after 2,000 characters, which is inside this key.
  assert.throws(() => edit(`a b${"x".repeat(1985)}${ONE}`, "ab", ""), /x\[key\]$/);
});

Deno.test("any file that is written back as it was shown keeps every byte", async () => {
  const pieces = [ONE, TWO, "[key]", "\n", "\r\n", "\r", "a", "\xef\xbb\xbf", "\xef\xbf\xbd"];
  const high = fc.constantFrom(..."\x80\x9f\xa0\xbf\xc2\xe0\xe2\xed\xf0\xf4\xf5");
  const files = fc.array(fc.oneof(fc.constantFrom(...pieces), high), {
    maxLength: 30,
    size: "max",
  });
  await fc.assert(
    fc.property(files, (parts) => {
      const file = parts.join("");
      const seen = redact(new TextDecoder().decode(bytes(file)));
      const shown = shownTextOf(bytes(file), redact);
      assert.equal(shown.text, seen);
      assert.equal(latin1(bytesOf(shown)), file);
      assert.equal(write(file, seen), file);
    }),
    { seed: 22, numRuns: 3000 },
  );
});
