import assert from "node:assert/strict";
import { formatConfig, parseConfig } from "./git_config.ts";

async function asGitReads(text) {
  const args = ["config", "--file", "-", "--list", "-z"];
  const git = new Deno.Command("git", { args, stdin: "piped", stdout: "piped", cwd: "/" }).spawn();
  await new Blob([text]).stream().pipeTo(git.stdin);
  const listed = new TextDecoder().decode((await git.output()).stdout).split("\0").slice(0, -1);
  return listed.map((item) => /^([^\n]*)(?:\n(.*))?$/s.exec(item))
    .map(([, key, value]) => ({ key, value }));
}

Deno.test("a config is read as git reads it, and written so that git reads the same", async () => {
  for (
    const text of [
      "\ufeff[Core] FsMonitor = a b ; c\r\n\tbare\r\n",
      '[user]\nname = "a # b" \\\n[core]x=1\n',
      "[user]\nname = a # b \\\n[core]pager=1",
      '[remote "A.\\"b\\\\\\c"][x.Y]url=\\t\\n""\n;\r[core]\nz=',
    ]
  ) {
    const settings = parseConfig(text);
    assert.deepEqual(settings, await asGitReads(text));
    assert.deepEqual(settings, await asGitReads(formatConfig(settings)));
  }
  for (const text of ["[a]\nb = \0", '[a]\nb = "c\n', "[a\n", "[a]\nb = \\q", "[a]\n-"]) {
    assert.equal(parseConfig(text), undefined);
  }
});
