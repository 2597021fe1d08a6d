import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { FILES, GIT_CONFIG, project } from "../support/guarded_project.ts";
import { programs, testWith } from "../support/need.ts";
import { startToolsrv } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";

testWith(programs("git"), "checkpoints", async (t) => {
  await using world = await createWorld({ form: "packed", user: "ordinary" });
  await using toolsrv = await startToolsrv(world);
  world.write(`${world.home}/.gitconfig`, GIT_CONFIG);
  const start = (setUp, request) => project(world, toolsrv, setUp, request);
  const settled = await start("mkdir d; echo one > d/a; touch -t 202001010000 d/a");
  const settling = delay(2200);

  await t.step("every kind of change is shown and taken back, and twice is harmless", async () => {
    const { root, user, turn } = await start(`
      echo one > edit; echo bye > gone; echo x > run; printf 'a\\0b' > bin; ln -s edit link
      echo f > tofolder; mkdir -p tofile/deep empty tolink ../outside; echo in > tofile/deep/f
      echo mine > tolink/f; echo theirs > ../outside/f; echo odd > 'a
b é"'; echo p > __proto__; echo h > h1; ln h1 h2; mkdir -m 700 private`);
    const picture = await user(FILES);
    const { diff, undo } = await turn(`
      echo two > edit; rm gone a?b* __proto__; chmod +x run; printf 'a\\0c' > bin; ln -sf run link
      rm -r tofolder tofile empty tolink; mkdir -p tofolder/x; echo n > tofolder/x/n
      echo now > tofile; ln -s ../outside tolink; : > new; echo i > h1; chmod 755 private`);
    const shown = await diff();
    for (
      const part of [
        "--- a/edit\n+++ b/edit\n@@ -1,1 +1,1 @@\n-one\n+two\n",
        "--- a/gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-bye\n",
        "new mode 100755",
        "Binary files a/bin and b/bin differ",
        '"a/a\\012b é\\""',
      ]
    ) assert.ok(shown.includes(part), `${part} in ${shown}`);
    assert.match(await diff(true), /^.*edit.*\+1 -1$/m);
    assert.equal((await undo()).files, 16);
    assert.equal(await user(FILES), picture);
    assert.equal(world.read(`${root}/outside/f`), "theirs\n");
    assert.deepEqual(await undo(), { files: 0 });
  });

  await t.step("a later change refuses it all, and a half-done undo is finished", async () => {
    const { user, turn } = await start("mkdir d; for f in a b c d/f; do echo 1 > $f; done");
    const { undo } = await turn("echo 2 > a; echo 2 > b; rm c d/f; mkdir c");
    for (
      const [change, back, pattern] of [
        ["echo 3 > b", "echo 2 > b", /because b changed/],
        ["touch c/mine", "rm c/mine", /because c\/mine changed/],
        ["mv d e; ln -s e d", "rm d; mv e d", /because d\/f changed/],
      ]
    ) {
      await user(change);
      const picture = await user(FILES);
      await assert.rejects(undo(), pattern);
      assert.equal(await user(FILES), picture);
      await user(back);
    }
    await user("echo 1 > a; rmdir c; echo 4 > other");
    assert.equal((await undo()).files, 3);
    assert.equal(await user("cat a b c d/f other | xargs"), "1 1 1 1 4\n");
  });

  await t.step("ignored files come back, and diff names them without their content", async () => {
    const { user, turn } = await start(`printf '.env\\ndata/\\n' > .gitignore; git add .; commit
      echo KEY=secret > .env; mkdir data; echo rows > data/db`);
    const picture = await user(FILES);
    for (const script of ["echo KEY=other > .env; echo more >> data/db", "git clean -qfdx"]) {
      const { diff, undo } = await turn(script);
      assert.match(await diff(), /^# \w+, and not shown since git does not: .env, data\/db\n$/);
      await undo();
      assert.equal(await user(FILES), picture);
    }
  });

  for (const version of [2, 4]) {
    await t.step(`what can be rebuilt stays out, unless tracked (index ${version})`, async () => {
      const { user, turn } = await start(`printf 'node_modules\\nbuild\\n' > .gitignore
        mkdir -p node_modules/x a/node_modules build; echo 1 > node_modules/x/f
        echo 1 > a/node_modules/patched; echo 1 > build/by-hand
        git add -f a; git update-index --index-version ${version}`);
      const { warnings, undo } = await turn("rm -r node_modules a build");
      assert.match(warnings, /deleted, and undo cannot bring back, node_modules: dependencies/);
      assert.match((await undo()).left.join(), /could not bring back node_modules: /);
      assert.equal(await user("cat a/node_modules/patched build/by-hand"), "1\n1\n");
    });
  }

  await t.step("build and dist are covered beside a package.json", async () => {
    const { user, turn } = await start(
      `printf 'build\\ndist\\n' > .gitignore; echo {} > package.json
      mkdir build dist; echo 1 > build/notes; echo 1 > dist/by-hand`,
    );
    await (await turn("echo 2 > build/notes; rm dist/by-hand")).undo();
    assert.equal(await user("cat build/notes dist/by-hand"), "1\n1\n");
  });

  await t.step("a turn's own chmod does not stand in the way", async () => {
    const { user, turn } = await start("mkdir d gone; echo 1 > d/k; echo 1 > s; echo 1 > gone/f");
    const picture = await user(FILES);
    const { undo } = await turn(`rm -r gone; mkdir -p go/m; echo x > go/m/f; chmod -R a-w go
      echo 2 >> d/k; echo 2 > d/new; echo 2 >> s; chmod 000 d s`);
    await user("echo mine > gone");
    await assert.rejects(undo(), /changed again/);
    assert.equal(await user("stat -c %a d s go"), "0\n0\n555\n");
    await user("rm gone");
    assert.equal((await undo()).left, undefined);
    assert.equal(await user(FILES), picture);
  });

  await t.step("large files and granted folders are covered", async () => {
    const { root, user, turn } = await start(
      "head -c 9500000 /dev/urandom > big; mkdir ../lib; echo 1 > ../lib/f; echo 1 > ../alone; cp big ../db",
      (root) => ({ policy: { write: [`${root}/lib`, `${root}/alone`, `${root}/db`] } }),
    );
    const picture = await user(`cd ..; ${FILES}`);
    const { diff, undo } = await turn(
      "echo x >> big; echo 2 > ../lib/f; echo 2 | tee ../alone ../db",
    );
    assert.ok((await diff()).includes(`${root}/lib/f\n@@ -1,1 +1,1 @@\n-1\n+2\n`), await diff());
    assert.equal((await undo()).files, 4);
    assert.equal(await user(`cd ..; ${FILES}`), picture);
  });

  await t.step(
    "a new virtual environment is one line, and its activate script is named",
    async () => {
      const { user, turn } = await start("");
      const picture = await user(FILES);
      const made = await turn(`mkdir -p .venv/bin .venv/lib; : > .venv/pyvenv.cfg; echo 2 > file
      for n in $(seq 200); do echo $n > .venv/lib/$n.py; done; echo true > .venv/bin/activate`);
      assert.match(await made.diff(), /^# new, with 202 files in all: .venv\/\n(.*\n){6}$/);
      await made.undo();
      assert.equal(await user(FILES), picture);
      await user(
        "mkdir -p .venv/bin; cd .venv; : > pyvenv.cfg; echo true > bin/activate; echo '*' > .gitignore",
      );
      const planted = await turn("echo 'touch $RAN' >> .venv/bin/activate");
      assert.match(planted.warnings, /wrote .venv\/bin\/activate, which your shell/);
      await planted.undo();
      assert.equal(await user("cat .venv/bin/activate"), "true\n");
    },
  );

  await t.step("a turn cannot hide its own work", async () => {
    const { turn } = await start("");
    for (const [index, rules] of [".git/info/exclude", ".gitignore"].entries()) {
      const { diff } = await turn(`echo hidden${index} >> ${rules}; echo sly > hidden${index}
        echo node_modules >> ${rules}; mkdir -p d${index}/node_modules; : > d${index}/node_modules/f`);
      assert.match(await diff(), new RegExp(`b/hidden${index}\\n.*\\n\\+sly\\n`));
      assert.match(await diff(), new RegExp(`d${index}/node_modules`));
    }
  });

  await t.step("an uncovered folder that was moved into view is not deleted", async () => {
    const { user, turn } = await start(
      "echo node_modules > .gitignore; mkdir node_modules; echo 1 > node_modules/f",
    );
    const { undo } = await turn("mv node_modules kept; touch new");
    await assert.rejects(undo(), /kept is the only copy of node_modules/);
    await user("mv kept node_modules");
    assert.equal((await undo()).files, 1);
  });

  await t.step("all that is removed or overwritten is kept first, past the session", async () => {
    const { user, sandbox, tool, turn } = await start("echo 1 > gone; echo 1 > mode");
    const { undo } = await turn(`mkdir d; echo only > d/data; chmod 750 d/data; echo edited > file
      ln -s ../nowhere link; rm gone; chmod +x mode`);
    const undone = `${world.data}/undone`;
    const picture = await user(FILES);
    await user(`mkdir -p ${undone}; mv ${undone} ${undone}.away; : > ${undone}`);
    await assert.rejects(undo(), /nothing was undone.*cannot be kept/);
    assert.equal(await user(FILES), picture);
    Deno.removeSync(undone);

    const { kept } = await undo();
    await tool(`rm -rf ${kept}`);
    await sandbox.discard();
    assert.equal(
      await user(`cat file; cd ${kept}; find . ! -type d | sort; cat d/data file; readlink link`),
      await user("printf '%s\\n' 1 ./d/data ./file ./link only edited ../nowhere"),
    );
    assert.equal(Deno.statSync(`${kept}/d/data`).mode & 0o700, 0o700);
  });

  await t.step("the policy holds, and the store is out of reach", async () => {
    const { user, tool, turn } = await start(
      "echo SECRET > key; echo 1 > rules",
      (root) => ({ policy: { hide: [`${root}/app/key`], protect: [`${root}/app/rules`] } }),
    );
    const store = `${world.data}/workspaces`;
    const { undo } = await turn(async () => {
      await tool(`echo VISIBLE > file; rm -rf ${store}`);
      await user("echo 2 > rules");
    });
    await user(`grep -rq VISIBLE ${store}; if grep -r SECRET ${store}; then exit 1; fi`);
    assert.equal((await undo()).files, 1);
    assert.equal(await user("cat key rules file"), "SECRET\n2\n1\n");
  });

  await t.step("quick edits are all seen, and each can be gone back to", async () => {
    const { cwd, read, turn, sandbox } = await start("echo 0 > a");
    const turns = [];
    for (let edit = 10; edit < 40; edit++) {
      turns.push(await turn(`echo ${edit} > ${cwd}/a; touch -t 202001010000 a`));
    }
    assert.match(await sandbox.diff(turns.map(({ ids }) => ids)), /\n-0\n\+39\n$/);
    for (const { undo } of turns.toReversed()) assert.equal((await undo()).files, 1);
    assert.equal(read("a"), "0\n");
  });

  await t.step("an old file's edit is seen though its size and mtime are put back", async () => {
    await settling;
    const { ids } = await settled.turn("true");
    assert.equal(ids[0], ids[1]);
    const { diff, undo } = await settled.turn("echo two > d/a; touch -t 202001010000 d/a");
    await settled.sandbox.stop();
    assert.match(await diff(), /-one\n\+two/);
    assert.equal((await undo()).files, 1);
  });
});
