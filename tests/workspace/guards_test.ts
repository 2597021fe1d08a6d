import assert from "node:assert/strict";
import { GIT_CONFIG, project } from "../support/guarded_project.ts";
import { programs, testWith } from "../support/need.ts";
import { processesWith, uniqueSleep } from "../support/processes.ts";
import { bytes, gate, startToolsrv } from "../support/toolsrv.ts";
import { createWorld, eventually } from "../support/world.ts";

const [NAMESPACES, LANDLOCK] = ["linux/namespaces", "linux/landlock"];

testWith(programs("git"), "the guards of git's hooks and config", async (t) => {
  await using world = await createWorld({ form: "packed", user: "ordinary" });
  await using toolsrv = await startToolsrv(world);
  world.write(`${world.home}/.gitconfig`, GIT_CONFIG);
  const start = (setUp, substrate = NAMESPACES) =>
    project(world, toolsrv, setUp, () => ({ substrate }));
  const onBothTiers = async (name, setUp, run) => {
    for (const tier of [NAMESPACES, LANDLOCK]) {
      await t.step(`${name}, on ${tier}`, async () => await run(await start(setUp, tier), tier));
    }
  };

  await onBothTiers("everyday git works, and nothing is said", "", async ({ ok, sandbox }) => {
    await ok(`repo a; git clone -q a b; git init -q --bare c; git worktree add -q w
      git -C b remote add up git@example.org:x/y.git; git -C b branch -q --track t origin/HEAD
      git -C a -c protocol.file.allow=always submodule add -q "$PWD/b" deps/b`);
    await ok("commit; commit; git rebase -q -x 'echo >> steps' HEAD~2; git -C a/deps/b status");
    await ok("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -q -i HEAD~2");
    await ok("git rebase --continue; git worktree remove w; test ! -e .git/worktrees/w; rm -rf a");
    assert.equal(await ok("cat steps; git -C b remote"), "\n\norigin\nup\n");
    assert.deepEqual(await sandbox.audit(), []);
  });

  await onBothTiers(
    "worktrees outside stay whole, and one inside can be removed",
    "git worktree add -q ../early; git worktree add -q inside; commit -C ../early",
    async ({ ok, tool, user }) => {
      await ok("git worktree remove inside; git worktree prune; git gc -q --prune=now");
      await user("git worktree add -q ../late; echo 2 > ../late/file; git -C ../late add file");
      await ok("git gc -q --prune=now");
      await tool("git worktree prune");
      const seen = await user(
        "ls .git/worktrees; git -C ../early fsck --no-dangling; git -C ../late status -s",
      );
      assert.equal(seen, "early\nlate\nM  file\n");
    },
  );

  await onBothTiers(
    "a replaced workspace is used, and one that is gone is named",
    "",
    async (p) => {
      await p.ok("true");
      await p.user("cd ..; mv app app.bak; mkdir app");
      assert.match((await p.tool("echo new > made")).told, /rebuilt because \S+app was replaced/);
      assert.deepEqual([p.read("made"), p.read("../app.bak/made")], ["new\n", undefined]);
      await p.user("cd ..; rm -r app");
      await assert.rejects(p.tool("true"), /the workspace \S+app does not exist/);
    },
  );

  await t.step("jobs outlive the user's changes, and the mounts are made anew", async () => {
    const { ok, tool, user, read, sandbox } = await start("");
    const mark = uniqueSleep();
    // A folder that changed while the sandbox was starting does not count as covered.
    await user("sleep 0.1");
    await ok(`sleep ${mark} > /dev/null 2>&1 &`);
    await user(`git branch -q --track other main; git worktree add -q ../tree
      echo mine > .git/hooks/pre-push`);
    for (const path of [".git/config", ".git/worktrees/tree/commondir"]) {
      assert.match((await tool(`echo >> ${path}`)).output, /Read-only/);
    }
    assert.equal(processesWith(`sleep\0${mark}`).length, 1);
    assert.match(read(".git/config"), /branch "other"/);
    assert.equal(read(".git/hooks/pre-push"), "mine\n");
    await sandbox.stop();
  });

  await t.step("the user's change between commands stays, also once it is moved", async () => {
    const { ok, tool, user, read, runsPlant } = await start("repo n");
    await ok("true");
    await user("hook n/.git/hooks/pre-commit; git -C n config alias.s status");
    await ok("mv n m");
    const { told } = await tool("echo other > m/.git/hooks/pre-commit; git -C m config x.y z");
    assert(await runsPlant("commit -C m"));
    assert.deepEqual([/alias/, /\[x\]/].map((key) => key.test(read("m/.git/config"))), [
      true,
      false,
    ]);
    assert.equal(await user(`cat ${told.split(" it is in ")[1]}/*pre-commit`), "other\n");
  });

  await t.step("a config that is put back keeps its new harmless settings", async () => {
    const { tool, user } = await start("repo n");
    await tool("git -C n remote add origin /nowhere; git -C n config core.pager evil");
    assert.equal(await user("git -C n remote; git -C n config core.pager || true"), "origin\n");
  });

  await t.step("a checkout changes tracked hooks, which are named", async () => {
    const { tool, read } = await start(`mkdir hooks; echo 1 > hooks/pre-push; git add .; commit
      git checkout -q -b other; echo 2 > hooks/pre-push; git commit -qam a; git checkout -q main
      git config core.hooksPath hooks`);
    const { told } = await tool("git checkout -q other; : > hooks/notes");
    assert.match(told, /^hooks that git tracks have changed.*hooks\/pre-push$/);
    assert.deepEqual([read("hooks/pre-push"), read("hooks/notes")], ["2\n", ""]);
  });

  await t.step("a planted config or link turns the put-back on no other file", async () => {
    const { tool, read } = await start(
      "repo n; echo mine > n/.git/hooks/update; mkdir ../far; echo far | tee ../far/update update",
      LANDLOCK,
    );
    await tool(`git config core.hooksPath .; git config include.path ../file
      rm -r n/.git/hooks; ln -s "$PWD/../far" n/.git/hooks; mkfifo .git/commondir`);
    const paths = ["file", "update", "../far/update", "n/.git/hooks/update"];
    assert.deepEqual(paths.map(read), ["1\n", "far\n", "far\n", "mine\n"]);
  });

  await t.step(
    "a write that is put back fails, and a granted hooks folder is writable",
    async () => {
      const { sandbox, session, cwd, read } = await start("repo n");
      const path = "n/.git/hooks/pre-commit";
      await assert.rejects(
        sandbox.writeFile("w", path, bytes("x")),
        /Not kept: .*pre-commit \(new\)/,
      );
      await session({ policy: { write: [`${cwd}/n/.git/hooks`] } }).ok(`echo x > ${path}`);
      assert.equal(read(path), "x\n");
    },
  );

  await t.step("a job's plant is put back while no command runs", async () => {
    const { ok, user, read, sandbox } = await start("repo n");
    await ok(`(${gate("go")}; hook n/.git/hooks/pre-commit; : > done; sleep 600) &> /dev/null &`);
    await user(": > go");
    await eventually("it is gone", () => read("done") === "" && !read("n/.git/hooks/pre-commit"));
    assert.match((await sandbox.audit()).join(), /put back: \S+pre-commit \(new\)/);
    await sandbox.stop();
  });

  await t.step("a neighbour, in this tree or inside it, adopts no plant", async () => {
    const { tool, session, user, read, cwd, runsPlant } = await start("repo n/m");
    for (const folder of [cwd, `${cwd}/n`]) {
      const neighbour = session({ cwd: folder });
      await neighbour.ok(`rm -f ${cwd}/n/{go,done}`);
      const planting = tool(`monitor n/m/.git/config; : > n/done; ${gate("n/go")}`);
      await eventually("it is planted", () => read("n/done") === "");
      const waiting = neighbour.tool(`: > ${cwd}/n/go; ${gate(`${cwd}/n/end`)}`);
      assert.match((await planting).told, /put back/);
      await user(": > n/end");
      await waiting;
      await user("rm n/end");
      assert(!await runsPlant("git -C n/m status"));
    }
  });

  await t.step(
    "the next toolsrv puts back what was planted under one that was killed",
    async () => {
      const { tool, session, read, runsPlant } = await start("repo n");
      const lost = tool("hook n/.git/hooks/pre-commit; : > done; sleep 600").catch(() => {});
      await eventually("it is planted", () => read("done") === "");
      await toolsrv.restart("SIGKILL");
      await lost;
      await session().tool("true");
      assert(!await runsPlant("commit -C n"));
    },
  );

  await t.step("a repository's worktrees share a home, unless one has its own", async () => {
    const { ok, session, user, root } = await start("git worktree add -q ../a; mkdir ../b");
    const MARK = "[ -e ~/.mark ] || pwd > ~/.mark; cat ~/.mark";
    const homeOf = (name) => session({ cwd: `${root}/${name}` }).ok(MARK);
    const [main, own] = [await ok(MARK), await homeOf("b")];
    await user("git worktree add -q ../b");
    assert.notEqual(own, main);
    assert.deepEqual([await homeOf("a"), await homeOf("b")], [main, own]);
  });
});

testWith(programs("git"), "adoptChanges keeps what an undo brings back, and no plant", async () => {
  await using world = await createWorld();
  const module = (path) => import.meta.resolve(`../../toolsrv/${path}.ts`);
  const script = world.write(
    `${world.root}/adopt.ts`,
    `import { onThisHost } from "${module("service/host_sandboxes")}";
    import { adoptChanges } from "${module("workspace/guards/guards")}";
    await onThisHost(async (all) => {
      const box = await all.start({ cwd: Deno.cwd(), policy: {} }, { env: {}, privatePaths: [] });
      const sh = async (line) => (await box.spawn({ argv: ["sh", "-c", line] }, () => {})).exited;
      await adoptChanges(box, () => sh("git init -q n; echo mine > n/.git/hooks/update"));
      await sh("rm -rf n; sleep 600 > /dev/null 2>&1 &");
      await adoptChanges(box, () => sh("git init -q n; cd n/.git/hooks; echo mine | tee update pre-push"));
    });`,
  );
  const config = new URL("../../deno.json", import.meta.url).pathname;
  const { stderr, code } = await world.runCommand([
    Deno.execPath(),
    "run",
    "-A",
    "-c",
    config,
    script,
  ]);
  assert.equal(code, 0, stderr);
  const hooks = ["update", "pre-push"].map((name) => world.read(`n/.git/hooks/${name}`));
  assert.deepEqual(hooks, ["mine\n", undefined]);
});
