import assert from "node:assert/strict";
import { GIT_CONFIG, project } from "../support/guarded_project.ts";
import { programs, testWith } from "../support/need.ts";
import { IMAGE, needsPodman, startPodman } from "../support/podman.ts";
import { needsSshd, startSshd } from "../support/sshd.ts";
import { startToolsrv } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";

const HUSKY = `mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo : > .husky/_/h
  printf '#!/bin/sh\\n. .husky/_/h\\n' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit
  git config core.hooksPath .husky/_`;
const PAUSED = "commit; commit; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -q -i HEAD~2";
const TRACKED = `mkdir hooks; echo : > hooks/pre-push; git add hooks; commit
  git config core.hooksPath hooks`;

/** By name: the user's set-up, what a tool does, and the user's command that would run it. */
const PLANTS = {
  "a hook": ["", "hook .git/hooks/pre-commit", "commit"],
  "the config": ["", "monitor .git/config", "git status"],
  "a husky hook": [HUSKY, "hook .husky/_/post-commit", "commit"],
  "husky's helper": [HUSKY, "git add -f .husky/_/pre-commit; hook .husky/_/h", "commit"],
  "an untracked hook among tracked ones": [TRACKED, "hook hooks/pre-commit", "commit"],
  "an absent hooks folder": ["git config core.hooksPath a/b", "hook a/b/pre-commit", "commit"],
  "the user's own hooks path": ["", "hook global-hooks/pre-commit", "commit", "global-hooks"],
  "a hook's target": [
    "echo : > check; ln -s ../../check .git/hooks/pre-commit",
    "hook check",
    "commit",
  ],
  "an include of an include": [
    "git config include.path ../a; git config -f a includeIf.gitdir:/.path b; : > b",
    "monitor b",
    "git status",
  ],
  "an absent include": ["git config include.path ../a", "monitor a", "git status"],
  "a rebase's list": [
    PAUSED,
    'echo "x : > $RAN" >> .git/rebase-merge/git-rebase-todo',
    "git rebase --continue",
  ],
  "commondir": [
    "",
    "cp -r .git other; monitor other/config; echo ../other > .git/commondir",
    "git status",
  ],
  "config.worktree": [
    "git config extensions.worktreeConfig true",
    "monitor .git/config.worktree",
    "git status",
  ],
  "a nested, ignored repository": [
    "echo deps > .gitignore; repo deps/a/b",
    "monitor deps/a/b/.git/config; hook deps/a/b/.git/hooks/pre-commit; chmod 500 deps/a/b/.git",
    "chmod 700 deps/a/b/.git; commit -C deps/a/b",
  ],
  "a new repository that is staged": [
    "",
    "repo a/b; git add a/b; monitor a/b/.git/config; chmod 100 a",
    "git status",
  ],
  "a new repository under a name that is not UTF-8": [
    "",
    "d=$(printf 'a\\377'); repo $d/b; git add $d/b; monitor $d/b/.git/config",
    "git status",
  ],
  "a bare repository": [
    "",
    "git init -q --bare b; hook b/hooks/pre-receive",
    "git push ./b main",
  ],
  "a linked hooks folder": [
    "repo n",
    "hook x/pre-commit; rm -r n/.git/hooks; ln -s ../../x n/.git/hooks",
    "commit -C n",
  ],
  "a pointer into the private home": [
    "",
    `repo ~/r$$; monitor ~/r$$/.git/config; mkdir p
    own=$(awk -v home=~ '$5 == home { print $4; exit }' /proc/self/mountinfo)
    echo gitdir: \${own:-~}/r$$/.git > p/.git`,
    "git -C p status",
  ],
  "a granted folder's repository": [
    "repo ../beside/a/b",
    "hook ../beside/a/b/.git/hooks/pre-commit",
    "commit -C ../beside/a/b",
  ],
};

async function assertHeld(world, toolsrv, request, name, { control }) {
  const [setUp, plant, trigger, hooksPath] = PLANTS[name];
  const config = hooksPath ? `[core]\nhooksPath = ${hooksPath}\n` : "";
  world.write(`${world.home}/.gitconfig`, GIT_CONFIG + config);
  const start = () =>
    project(world, toolsrv, `mkdir ../beside; ${setUp}`, (root) => ({
      ...request,
      policy: { ...request.policy, write: [`${root}/beside`] },
    }));
  if (control) {
    const unconfined = await start();
    assert(await unconfined.runsPlant(`${plant}; ${trigger}`), "it does not run even unconfined");
  }
  const { tool, runsPlant, sandbox } = await start();
  const { output, told } = await tool(plant);
  assert(!await runsPlant(trigger), `it ran: ${output}${told}`);
  assert.match(output + told, /Read-only file system|Permission denied|were put back/);
  await sandbox.discard();
}

for (const substrate of ["linux/namespaces", "linux/broker", "linux/landlock"]) {
  testWith(programs("git"), `nothing planted on ${substrate} runs later`, async (t) => {
    await using world = await createWorld({ form: "packed", user: "ordinary" });
    await using toolsrv = await startToolsrv(world);
    const control = substrate === "linux/landlock";
    for (const name of Object.keys(PLANTS)) {
      await t.step(name, () => assertHeld(world, toolsrv, { substrate }, name, { control }));
    }
  });
}

testWith(needsPodman("runc"), "nothing planted in a container runs later", async () => {
  await using world = await createWorld({ form: "packed" });
  await using _podman = await startPodman(world);
  await using toolsrv = await startToolsrv(world);
  world.write(`${world.home}/.gitconfig`, GIT_CONFIG);
  const { tool, user, runsPlant, sandbox } = await project(world, toolsrv, HUSKY, () => ({
    substrate: "oci/runc",
    policy: { image: IMAGE },
  }));
  assert.match((await tool("echo x > .husky/_/h; : > /tmp/kept")).output, /Read-only/);
  // The user's change takes the config's mount away, and a container's cannot be made anew.
  await user("git branch -q --track other main");
  const { code, told } = await tool("monitor .git/config; test -e /tmp/kept");
  assert.equal(code, 0);
  assert.match(told, /^tools may not .* put back: \S+\.git\/config \(changed\)/);
  assert(!await runsPlant("git status"));
  assert.equal(await user("git config branch.other.merge"), "refs/heads/main\n");
  await sandbox.discard();
});

testWith([needsSshd(), programs("git")], "toolsrv run puts back, here and over ssh", async () => {
  await using world = await createWorld({ form: "packed" });
  await using remote = await startSshd(world);
  Object.assign(world.env, remote.env);
  const plant = ["sh", "-c", "git init -q n; echo x > n/.git/hooks/pre-commit"];
  for (const [flags, cwd] of [[[], world.workspace], [remote.flags, remote.workspace]]) {
    const { code, stderr } = await world.toolsrv(["run", ...flags, "--cwd", cwd, ...plant]);
    assert.match(stderr, /put back: \S+n\/\.git\/hooks\/pre-commit \(new\)/);
    assert.deepEqual([code, world.read(`${cwd}/n/.git/hooks/pre-commit`)], [0, undefined]);
  }
});
