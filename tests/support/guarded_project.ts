/** A real toolsrv, and a fresh repository for each case of the workspace's tests. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { ALL, text } from "./toolsrv.ts";

export const GIT_CONFIG = "[user]\nname = a\nemail = a@b\n[init]\ndefaultBranch = main\n";

/** Shell functions for the user and the tools. What they plant makes the file `$RAN`. */
const functions = (ran) =>
  `RAN=${ran}
  hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\n: > %s\\n' $RAN > "$1"; chmod +x "$1"; }
  monitor() { printf '[core]\\nfsmonitor = ": > %s #"\\n' $RAN >> "$1"; }
  commit() { git "$@" commit -q --allow-empty -m a; }
  repo() { git init -q "$1"; commit -C "$1"; }\n`;

/** A script that prints every file outside .git, with its mode and content. */
export const FILES = `find . -name .git -prune -o -type f -exec cksum {} + | sort
  find . -mindepth 1 -name .git -prune -o -exec ls -ld {} + | awk '{ print $1, $9, $10, $11 }' | sort`;

/** The same, and all that git says of the repository. */
export const STATE = `${FILES}
  git status -sb; git log --all --format='%H %D'; git stash list; git ls-files -s
  git fsck --no-dangling 2>&1`;

/** Packed and loose history, two branches, a tag, a stash, and staged, unstaged and ignored work. */
export const LIVED_IN =
  `echo .env > .gitignore; mkdir src; echo a > src/a; git add .; commit; git tag v1
  git checkout -qb other; echo o > file; git add .; commit; git checkout -q main; git gc -q
  echo b > src/b; git add .; commit; echo stashed > src/a; git stash -q
  echo staged > src/b; git add .; echo unstaged >> src/b; echo KEY=1 > .env; echo u > untracked`;

let count = 0;

/** Makes a committed repository in a folder of its own, and runs `setUp` there as the user. */
export async function project(world, toolsrv, setUp, request = () => ({})) {
  const root = join(world.root, `case-${++count}`);
  const [cwd, ran] = [join(root, "app"), join(root, "ran")];
  world.write(join(cwd, "file"), "1\n");
  const prelude = functions(ran);
  const shell = (script) => world.runCommand(["bash", "-c", prelude + script], { cwd });
  async function user(script) {
    const { code, stdout, stderr } = await shell(`set -e; ${script}`);
    assert.equal(code, 0, `${script}\n${stderr}`);
    return stdout;
  }
  await user(`git init -q; git add .; commit; ${setUp}`);

  function session(more = {}, on = toolsrv) {
    const key = `key-${++count}`;
    const sandbox = on.sandbox(key, { cwd, ...request(root), ...more });
    async function tool(script) {
      const result = await sandbox.exec(`id-${++count}`, { command: prelude + script }, ALL);
      const told = [...result.notices, ...result.denials.map(({ message }) => message)].join("\n");
      return { code: result.status.code, output: text(result.output), told };
    }
    async function ok(script) {
      const { code, output, told } = await tool(`set -e; ${script}`);
      assert.deepEqual([code, told], [0, ""], `${script}\n${output}${told}`);
      return output;
    }
    /** Runs `work`, a script or a function, between a turn's two checkpoints. */
    async function turn(work) {
      const opened = await sandbox.checkpoint("before");
      if (typeof work === "function") await work();
      else {
        const { code, output } = await tool(`set -e; ${work}`);
        assert.equal(code, 0, `${work}\n${output}`);
      }
      const closed = await sandbox.checkpoint("after");
      const ids = [opened.id, closed.id];
      return {
        ids,
        notices: opened.notices.join("\n"),
        warnings: closed.warnings.join("\n"),
        diff: (summary) => sandbox.diff([ids], summary),
        undo: (force) => sandbox.restore(...ids, force),
      };
    }
    return { key, sandbox, tool, ok, turn };
  }
  return {
    root,
    cwd,
    prelude,
    user,
    session,
    ...session(),
    read: (path) => world.read(join(cwd, path)),
    /** Whether the user's `script` runs anything that was planted. */
    async runsPlant(script) {
      await shell(`rm -f $RAN; ${script}`);
      return world.read(ran) !== undefined;
    },
  };
}
