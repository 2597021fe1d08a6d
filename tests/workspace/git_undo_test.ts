import assert from "node:assert/strict";
import { GIT_CONFIG, LIVED_IN, project, STATE } from "../support/guarded_project.ts";
import { programs, testWith } from "../support/need.ts";
import { startToolsrv } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";

const TURNS = [
  "rm -rf .git .env * 2> /dev/null || true",
  "git checkout -qb feature; git add -A; commit",
  "git checkout -qf other",
  "git reset -q --hard v1; git clean -qfdx; git stash drop -q; git branch -qD other; git tag -d v1",
  "git stash -qu; git reset -q --hard v1; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
  "git add -A; commit; git checkout -q other; echo x > src/b; git add .; commit; git rebase main || true",
  "git stash -q; git merge -q other; git pack-refs --all; git worktree add -q inner",
  "git init -q nested; commit -C nested",
];

testWith(programs("git"), "undo gives back git's state", async (t) => {
  await using world = await createWorld({ form: "packed", user: "ordinary" });
  await using toolsrv = await startToolsrv(world);
  world.write(`${world.home}/.gitconfig`, GIT_CONFIG);
  const start = (setUp, request) => project(world, toolsrv, setUp, request);

  for (const substrate of ["linux/namespaces", "linux/broker", "linux/landlock"]) {
    const { user, turn } = await start(LIVED_IN, () => ({ substrate }));
    const state = await user(STATE);
    for (const script of TURNS) {
      await t.step(`${script}, on ${substrate}`, async () => {
        const { undo } = await turn(script);
        assert.notEqual(await user(`${STATE} || true`).catch(() => "broken"), state);
        assert.equal((await undo()).left, undefined);
        assert.equal(await user(STATE), state);
      });
    }
  }

  await t.step("a deleted repository is named, and so are moved refs", async () => {
    const { user, turn } = await start("");
    const deleted = await turn("rm -rf .git 2> /dev/null || true");
    assert.match(deleted.warnings, /deleted the git repository .git; undo brings it back/);
    assert.match(await deleted.diff(), /^# .*deleted/);
    await deleted.undo();

    const { diff, undo } = await turn("git checkout -qb work; echo 2 > file; git commit -qam work");
    const id = (await user("git rev-parse HEAD")).trim();
    assert.match(
      await diff(),
      new RegExp(`HEAD.*main.*work[^]*${id.slice(0, 10)}|${id.slice(0, 10)}[^]*HEAD.*main.*work`),
    );
    await undo();
    assert.equal(
      await user(`git gc -q --prune=now; git branch; git show ${id}:file`),
      "* main\n2\n",
    );
  });

  await t.step("refs go back one by one once the user's git has packed them anew", async () => {
    const { user, turn } = await start("git branch old; git gc -q");
    const { undo } = await turn("git branch -qD old; git branch agent; git tag -a -m v v9");
    await user("git checkout -qb mine; commit; git checkout -q main; git gc -q");
    const mine = await user("git rev-parse mine");
    await undo();
    assert.equal(
      await user("git for-each-ref --format='%(refname:short)'; git fsck --no-dangling"),
      "main\nmine\nold\n",
    );
    assert.equal(await user("git rev-parse mine"), mine);
  });

  await t.step("a turn's gc does not make the user's later commit its own", async () => {
    const { user, turn } = await start("");
    const { undo } = await turn("git gc -q; echo 2 > file");
    const mine = await user("commit; git rev-parse HEAD");
    await undo(true);
    assert.equal(await user("git rev-parse HEAD; cat file; git fsck --no-dangling"), `${mine}1\n`);
  });

  await t.step("a commit of the user's on top refuses the undo", async () => {
    const { user, turn } = await start("");
    const { undo } = await turn("echo 2 > file; git commit -qam agent");
    await user("commit; git pack-refs --all");
    const state = await user(STATE);
    await assert.rejects(undo(), /nothing was undone.*changed again/);
    assert.equal(await user(STATE), state);
  });

  await t.step("in a linked worktree, the shared repository goes back too", async () => {
    const { root, user, session } = await start("git worktree add -q ../side");
    const state = await user(`cd ../side; ${STATE}`);
    const { undo } = await session({ cwd: `${root}/side` }).turn(
      "echo 2 > file; git commit -qam a",
    );
    await undo();
    assert.equal(await user(`cd ../side; ${STATE}`), state);
  });

  for (const substrate of ["linux/namespaces", "linux/broker", "linux/landlock"]) {
    await t.step(`a repository that the turn made goes, on ${substrate}`, async () => {
      const { user, turn, ok, sandbox } = await start("rm -rf .git", () => ({ substrate }));
      const { undo } = await turn(async () => {
        await ok("git init -q; git add .");
        await ok("commit");
      });
      assert.equal((await undo()).left, undefined);
      assert.equal(await user("ls -A"), "file\n");
      const again = await turn("git init -q; commit");
      await sandbox.stop();
      await again.undo();
      assert.equal(await ok("ls -A"), "file\n");
    });
  }
});
