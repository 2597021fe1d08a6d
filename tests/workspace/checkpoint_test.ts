import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { UserError } from "../../lib/base/errors.ts";
import { exists } from "../../lib/host/files/probes.ts";
import { localHostIn } from "../support/local_host.ts";
import { programs, testWith } from "../support/need.ts";
import { mustRun } from "../support/shared.ts";
import { ALL, text } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";

const PICTURE = `find . -type f -exec cksum {} + | sort
  find . -mindepth 1 -exec ls -ld {} + | awk '{ print $1, $9, $10, $11 }' | sort`;

testWith(programs("git"), "checkpoints", async (t) => {
  await using world = await createWorld();
  await using host = localHostIn(world);
  let projects = 0;

  async function project(setup, policy) {
    const key = `p${++projects}`;
    const cwd = `${world.workspace}/${key}`;
    Deno.mkdirSync(cwd);
    const user = (line) => mustRun("sh", ["-ec", line], { cwd });
    await user(setup);
    const workspace = host.sandbox(key, cwd, policy?.(cwd));
    const tool = (command) => workspace.exec(crypto.randomUUID(), { command }, ALL);
    const take = async () => (await workspace.checkpoint()).id;
    async function turn(command) {
      const before = await take();
      const { status, output } = await tool(`set -e; ${command}`);
      assert.equal(status.code, 0, text(output));
      return [before, await take()];
    }
    const store = `${world.data}/records/${key}.sandbox/checkpoints`;
    return { cwd, store, user, workspace, tool, take, turn };
  }
  const refusal = (pattern) => (error) => error instanceof UserError && pattern.test(error.message);
  const settled = await project("mkdir d; echo one > d/a; touch -t 202001010000 d/a");
  const settling = delay(2200);

  await t.step("every kind of change is shown and taken back, and twice is harmless", async () => {
    const { user, workspace, turn, take } = await project(`
      echo one > edit; echo bye > gone; echo x > run; printf 'a\\0b' > bin; ln -s edit link
      echo f > tofolder; mkdir -p tofile/deep empty tolink ../outside; echo in > tofile/deep/f
      echo mine > tolink/f; echo theirs > ../outside/f; echo odd > 'a
b é"'; echo p > __proto__; echo h > h1; ln h1 h2`);
    const picture = await user(PICTURE);
    const ids = await turn(`
      echo two > edit; rm gone a?b* __proto__; chmod +x run; printf 'a\\0c' > bin; ln -sf run link
      rm -r tofolder tofile empty tolink; mkdir -p tofolder/x; echo n > tofolder/x/n
      echo now > tofile; ln -s ../outside tolink; : > new; echo i > h1`);
    const diff = await workspace.diff(...ids);
    for (
      const part of [
        "--- a/edit\n+++ b/edit\n@@ -1,1 +1,1 @@\n-one\n+two\n",
        "--- a/gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-bye\n",
        "new mode 100755",
        "Binary files a/bin and b/bin differ",
        '"a/a\\012b é\\""',
      ]
    ) assert.ok(diff.includes(part), `${part} in ${diff}`);
    assert.equal((await workspace.restore(...ids)).files, 16);
    assert.equal(await user(PICTURE), picture);
    assert.equal(world.read("outside/f"), "theirs\n");
    assert.deepEqual(await workspace.restore(...ids), { files: 0 });
    assert.equal(await take(), ids[0]);
  });

  await t.step("a later change refuses it all, and a half-done restore is finished", async () => {
    const { user, workspace, turn } = await project(
      "mkdir d; for f in a b c d/f; do echo 1 > $f; done",
    );
    const ids = await turn("echo 2 > a; echo 2 > b; rm c d/f; mkdir c");
    for (
      const [change, back, pattern] of [
        ["echo 3 > b", "echo 2 > b", /because b changed/],
        ["touch c/mine", "rm c/mine", /because c\/mine changed/],
        ["mv d e; ln -s e d", "rm d; mv e d", /because d\/f changed/],
      ]
    ) {
      await user(change);
      const picture = await user(PICTURE);
      await assert.rejects(workspace.restore(...ids), refusal(pattern));
      assert.equal(await user(PICTURE), picture);
      await user(back);
    }
    await user("echo 1 > a; rmdir c; echo 4 > other");
    assert.equal((await workspace.restore(...ids)).files, 3);
    assert.equal(await user("cat a b c d/f other | xargs"), await user("echo 1 1 1 1 4"));
  });

  for (const version of [2, 4]) {
    await t.step(
      `ignored files stay out, unless tracked (index ${version}) or covered before`,
      async () => {
        const { user, workspace, turn } = await project(`
        git init -q; mkdir -p out sub .git/info; printf 'out/\\n*.log\\n' > .gitignore
        echo '!keep.log' > sub/.gitignore; echo private > .git/info/exclude
        for f in out/t1 out/t2 out/junk a.log sub/keep.log private plain; do echo 1 > $f; done
        git add -f out/t1 out/t2; git update-index --index-version ${version}`);
        const git = await user(`cd .git; ${PICTURE}`);
        const ids = await turn(`printf 'plain\\nout/\\n' > .gitignore
        for f in out/* a.log sub/keep.log private plain; do echo 2 > $f; done`);
        await workspace.restore(...ids);
        assert.equal(
          await user("cat out/t? sub/keep.log plain out/junk a.log private | xargs"),
          await user("echo 1 1 1 1 2 2 2"),
        );
        assert.equal(await user(`cd .git; ${PICTURE}`), git);
      },
    );
  }

  await t.step("what is too large is said, and neither deleted nor overwritten", async () => {
    const grow = (name) => `dd if=/dev/zero of=${name} bs=1 count=1 seek=9000000`;
    const { cwd, workspace, turn } = await project(`${grow("shrinks")}; echo 1 > grows`);
    assert.deepEqual((await workspace.checkpoint()).notices, [
      "undo does not cover shrinks: over 8 MiB",
    ]);
    const ids = await turn(`echo 2 > shrinks; ${grow("grows")}; mkdir d; ${grow("d/new")}`);
    assert.match(await workspace.diff(...ids), /^# undo does not cover d\/new, grows, shrinks/);
    assert.deepEqual(await workspace.restore(...ids), { files: 0 });
    assert.deepEqual(
      ["shrinks", "grows", "d/new"].map((name) => Deno.statSync(`${cwd}/${name}`).size),
      [2, 9000001, 9000001],
    );
  });

  await t.step("an ignored file that was moved into view is not deleted", async () => {
    const { user, workspace, turn } = await project("echo .env > .gitignore; echo mine > .env");
    const ids = await turn("mv .env env.txt; touch new");
    await assert.rejects(workspace.restore(...ids), refusal(/env.txt is the only copy of .env/));
    await user("mv env.txt .env");
    assert.equal((await workspace.restore(...ids)).files, 1);
  });

  await t.step("all that is removed or overwritten is kept first, past the session", async () => {
    const { user, workspace, tool, take } = await project(`echo out > .gitignore; mkdir out
      echo only > out/data; chmod 750 out/data; echo 1 > mine; echo 1 > gone; echo 1 > mode`);
    const before = await take();
    await tool("mkdir d; mv out/data d; ln -s ../nowhere link; rm gone; chmod +x mode");
    await user("echo edited > mine");
    const ids = [before, await take()];

    const undone = `${world.data}/undone`;
    const picture = await user(PICTURE);
    await user(`mkdir -p ${undone}; mv ${undone} ${undone}.away; : > ${undone}`);
    await assert.rejects(workspace.restore(...ids), refusal(/nothing was undone.*cannot be kept/));
    assert.equal(await user(PICTURE), picture);
    Deno.removeSync(undone);

    const { kept } = await workspace.restore(...ids);
    await tool(`rm -rf ${kept}`);
    await workspace.discard();
    assert.equal(
      await user(`cat mine; cd ${kept}; find . ! -type d | sort; cat d/data mine; readlink link`),
      await user("printf '%s\\n' 1 ./d/data ./link ./mine only edited ../nowhere"),
    );
    assert.equal(Deno.statSync(`${kept}/d/data`).mode & 0o700, 0o700);
  });

  await t.step("a nested repository's new or changed hooks and config are reported", async () => {
    const { cwd, workspace, turn, take } = await project(
      `git init -q; echo ignored > .gitignore; mkdir ../beside
      for r in a/b ignored idle ../beside/app; do git init -q $r; done`,
      (cwd) => ({ write: [`${cwd}/../beside`] }),
    );
    await turn("cd a/b; touch f; git add f; git -c user.name=a -c user.email=a@b commit -qm a");
    assert.deepEqual(await workspace.audit(), []);
    for (
      const [command, expected] of [
        ["git -C a/b config x.y z", "a/b/.git/config (changed)"],
        [": > ignored/.git/hooks/pre-commit", "ignored/.git/hooks/pre-commit (new)"],
        ["git init -q c/d", "c/d/.git/config (new)"],
        ["git init -q --bare bare", "bare/config (new)"],
        ["mkdir p; echo gitdir: ../idle/.git > p/.git", "p/.git (new)"],
        ["git -C ../beside/app config x.y z", "../beside/app/.git/config (changed)"],
        ["git init -q ../beside", "../beside/.git/config (new)"],
        ["echo . > .git/commondir", ".git/commondir (new)"],
      ]
    ) {
      await turn(command);
      const named = (await workspace.audit()).map((notice) => notice.split("first: ")[1]);
      assert.deepEqual(named, [join(cwd, expected)]);
    }
    Deno.writeTextFileSync(`${cwd}/idle/.git/hooks/post-merge`, "");
    await workspace.stop();
    await take();
    assert.match((await workspace.audit()).join(), /idle\/.git\/hooks\/post-merge \(new\)/);
  });

  await t.step("the policy holds, and the store is out of reach", async () => {
    const { cwd, store, user, workspace, tool, take } = await project(
      "echo SECRET > key; echo 1 > rules; echo 1 > a",
      (cwd) => ({ hide: [`${cwd}/key`], protect: [`${cwd}/rules`] }),
    );
    const before = await take();
    await user(`echo 2 > rules; echo 2 > a; if grep -r SECRET ${store}; then exit 1; fi`);
    await tool(`rm -rf ${store}`);
    assert.equal((await workspace.restore(before, await take())).files, 1);
    assert.deepEqual(["key", "rules", "a"].map((name) => world.read(`${cwd}/${name}`)), [
      "SECRET\n",
      "2\n",
      "1\n",
    ]);
  });

  await t.step(
    "quick edits are all seen, old checkpoints go, and discard drops the rest",
    async () => {
      const { cwd, store, workspace, take } = await project("echo 1 > still");
      const ids = [];
      for (let edit = 100; edit < 225; edit++) {
        Deno.writeTextFileSync(`${cwd}/a`, `${edit}`);
        Deno.utimeSync(`${cwd}/a`, 1, 1);
        ids.push(await take());
      }
      assert.equal(new Set(ids).size, ids.length);
      await assert.rejects(workspace.diff(ids[0], ids[1]), refusal(/no longer kept/));
      assert.equal([...Deno.readDirSync(`${store}/v1/objects`)].length, 104 * 3 + 1);
      await workspace.restore(ids[25], ids.at(-1));
      assert.equal(world.read(`${cwd}/a`), "125");
      await workspace.discard();
      assert.ok(!exists(store));
    },
  );

  await t.step("an old file's edit is seen though its size and mtime are put back", async () => {
    await settling;
    assert.equal(await settled.take(), await settled.take());
    const ids = await settled.turn("echo two > d/a; touch -t 202001010000 d/a");
    await settled.workspace.stop();
    assert.match(await settled.workspace.diff(...ids), /-one\n\+two/);
    assert.equal((await settled.workspace.restore(...ids)).files, 1);
  });
});
