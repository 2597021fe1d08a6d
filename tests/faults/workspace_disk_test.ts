import assert from "node:assert/strict";
import { FILES } from "../support/guarded_project.ts";
import { testWith } from "../support/need.ts";
import { createWorld } from "../support/world.ts";
import { needsDisk, smallDisks } from "./small_disk.ts";

/** Room for the journal, and none for a file's content. */
const SPARE = 300_000;
const random = (path) => `head -c 2000000 /dev/urandom > ${path}`;

testWith(needsDisk, "a full disk loses no work", async (t) => {
  await using world = await createWorld({ form: "packed" });
  const disks = `${world.root}/disk`;
  const cwd = `${disks}/project`;
  Deno.mkdirSync(disks);
  await using disk = await smallDisks(world, 32, [world.data, disks]);
  const { succeeds, fails, fill } = disk;
  const sh = async (script) => (await disk.inside("sh", "-c", `cd ${cwd} && ${script}`)).stdout;
  const ask = (command, name = "one") => ["ask", "--session", name, `!${command}`];
  const undo = ["write", "s/one/ctl", "undo"];
  await disk.inside("mkdir", cwd);
  await succeeds("ask", "--name", "one", "--cwd", cwd, "!echo 1 > small");
  await sh(random("only"));
  const picture = await sh(FILES);

  await t.step(
    "with no room for the first checkpoint, nothing runs and nothing is left",
    async () => {
      const makeRoom = fill(world.data, SPARE);
      await fails(ask("rm only"), /nothing ran.*could not be saved for undo.*No space left/s);
      assert.equal(await sh(`find ${world.data}/workspaces -size +100k`), "");
      makeRoom();
      assert.equal(await sh(FILES), picture);
    },
  );

  await t.step("with no room for the second, the turn can be undone later", async () => {
    await succeeds(...ask("true"));
    const makeRoom = fill(world.data, SPARE);
    const { stderr } = await disk.olliesrv(...ask(`rm only; ${random("new")}`));
    assert.match(stderr, /no checkpoint was taken.*No space left/);
    await fails(undo, /No space left/);
    makeRoom();
    await fails(undo, /nothing was undone yet/);
    await succeeds(...undo);
    assert.equal(await sh(FILES), picture);
  });

  await t.step("an undo with no room for its copies changes nothing", async () => {
    await succeeds(...ask(`rm only small; ${random("new")}`));
    const changed = await sh(FILES);
    const makeRoom = fill(world.data, SPARE);
    await fails(undo, /nothing was undone.*cannot be kept.*No space left/);
    assert.equal(await sh(FILES), changed);
    makeRoom();
    await succeeds(...undo);
    assert.equal(await sh(FILES), picture);
  });

  await t.step(
    "an undo that fills the workspace's disk says so, and is finished later",
    async () => {
      await succeeds(...ask("rm only small"));
      const makeRoom = fill(disks, SPARE);
      await fails(undo, /stopped part-way, at only: .*No space left.*undo again/i);
      makeRoom();
      await succeeds(...undo);
      assert.equal(await sh(FILES), picture);
    },
  );

  await t.step("a prune with no room to rewrite a pack keeps what is needed", async () => {
    await sh(`${random("only")}; ${random("garbage")}`);
    await succeeds("ask", "--name", "two", "--cwd", cwd, "!rm garbage");
    const before = await sh(FILES);
    await succeeds(...ask("rm only"));
    const makeRoom = fill(world.data, SPARE);
    await succeeds("rm", "two");
    await fails(["prune"], /No space left.*Free some disk space/);
    makeRoom();
    await succeeds("prune");
    await succeeds(...undo);
    assert.equal(await sh(FILES), before);
  });
});
