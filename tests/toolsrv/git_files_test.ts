/** Ollie reads git's ignore rules and index as git does. */
import assert from "node:assert/strict";
import { dirname } from "node:path";
import * as fc from "fast-check";
import { toBytes } from "../../lib/base/bytes.ts";
import { isIgnored, parseIgnoreFile } from "../../lib/host/git/ignore.ts";
import { parseIndex } from "../../lib/host/git/index_file.ts";
import { damaged, fuzz, someOf } from "../fuzz/fuzzing.ts";
import { programs, testWith } from "../support/need.ts";
import { createWorld } from "../support/world.ts";

const FOLDERS = ["a", "b.c", "a/a", "a/b", "a/b/a"];
const NAMES = ["c", "ab", "a.c", "é", "a ", "[a]", "#a", "!a", "*", "-", "B"];
const PATHS = [
  ...FOLDERS,
  ...["", ...FOLDERS.map((folder) => `${folder}/`)].flatMap((at) => NAMES.map((name) => at + name)),
];
const PIECES = [
  ..."aaabbc***?///!#é -[]\\\r",
  ...["**", "**/", "/**", ".c", "\\ ", "\\*", "\\!", "[a-c]", "[!a]", "[^]b]", "[a-]", "[c-a]"],
  ...["[[:upper:]]", "[[:no:]]", "[[:a]", "[a/]", "\\[a]"],
];
// Versions of git differ on `a**/b`, and on `**` before an escaped slash.
const rule = someOf(PIECES, 4).map((pieces) => pieces.join(""))
  .filter((text) => !/[^/*]\*\*|\*\*\\/.test(text.replace(/^!/, "")));
const rules = fc.array(fc.tuple(fc.constantFrom("", "", "!"), rule), { maxLength: 5 })
  .map((lines) => lines.map((line) => line.join("")).filter((line) => !/^!!\*\*/.test(line)))
  .map((lines) => lines.join("\n"));
const SOURCES = [[".git/info/exclude", ""], [".gitignore", ""], ["a/.gitignore", "a"]];

testWith(programs("git"), "ignore rules agree with git check-ignore", async () => {
  await using world = await createWorld();
  await world.runCommand(["git", "init", "-q"]);
  for (const path of PATHS) if (!FOLDERS.includes(path)) world.write(path, "");
  const input = PATHS.map((path) => `./${path}\0`).join("");
  let ignoredCount = 0;
  await fuzz(400, fc.tuple(rules, rules, rules), async (texts) => {
    const files = SOURCES.map(([file, folder], index) => {
      world.write(file, texts[index]);
      return parseIgnoreFile(toBytes(texts[index]), folder);
    });
    const ignores = (path) =>
      path !== "." && (ignores(dirname(path)) ||
        isIgnored(files.slice(0, path.startsWith("a/") ? 3 : 2), path, FOLDERS.includes(path)));
    const words = ["git", "check-ignore", "--no-index", "-z", "--stdin"];
    const { code, stdout, stderr } = await world.runCommand(words, { input });
    assert.ok(code < 2, stderr);
    const expected = stdout.split("\0").filter(Boolean).map((path) => path.slice(2));
    assert.deepEqual(PATHS.filter(ignores), expected);
    ignoredCount += expected.length;
  });
  assert.ok(ignoredCount > 1000);
});

Deno.test("a rule with many wildcards is matched without trying every split", () => {
  const text = `${"*a".repeat(200)}b*\n${"**/a/".repeat(100)}b`;
  const path = `${"a/".repeat(500)}${"a".repeat(255)}`;
  assert.equal(isIgnored([parseIgnoreFile(toBytes(text), "")], path, false), false);
});

testWith(programs("git"), "an index is read in each format, and never throws", async () => {
  await using world = await createWorld();
  const samples = [];
  for (const hash of ["sha1", "sha256"]) {
    const git = (...args) => world.runCommand(["git", "-C", hash, ...args]);
    for (const path of ["d/e/é", "d/f", "later"]) world.write(`${hash}/${path}`, "");
    await git("init", "-q", `--object-format=${hash}`);
    await git("add", "d");
    await git("add", "--intent-to-add", "later");
    for (const version of [3, 4]) {
      await git("update-index", `--index-version=${version}`);
      samples.push(Deno.readFileSync(`${world.workspace}/${hash}/.git/index`));
      const { paths } = parseIndex(samples.at(-1));
      assert.deepEqual([...paths].sort(), ["d", "d/e", "d/e/é", "d/f", "later"]);
    }
  }
  await fuzz(2000, damaged(fc.constantFrom(...samples)), parseIndex);
});
