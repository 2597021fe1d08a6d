import assert from "node:assert/strict";
import { join } from "node:path";
import { testWith } from "../support/need.ts";
import { gate } from "../support/toolsrv.ts";
import { createWorld, eventually } from "../support/world.ts";
import { needsDisk, smallDisks } from "./small_disk.ts";

const READ_ONLY = /Read-only file system.*make it writable/i;

testWith(needsDisk, "a data folder on a disk that fails", async (t) => {
  await using world = await createWorld({ form: "packed" });
  await using disk = await smallDisks(world, 1, [world.data]);
  const { inside, succeeds, fails, fill, stopAll } = disk;
  await succeeds("ask", "--name", "one", "!echo before");

  await t.step("when full, it refuses work, and takes it again once there is room", async () => {
    await stopAll();
    await succeeds("start");
    const makeRoom = fill(world.data);
    const long = `!touch refused # ${"x".repeat(9000)}`;
    await fails(["ask", "--session", "one", long], /No space left.*Free some disk space/);
    await fails(["ask", "--name", "two", "!true"], /No space left.*Free some disk space/);
    assert.match(await succeeds("read", "s/one/chat"), /^ {2}before$/m);
    makeRoom();
    assert.equal(await succeeds("ask", "--session", "one", "!echo after"), "after\n");
    assert.equal(world.read("refused"), undefined);
  });

  await t.step("a start on a full disk says so", async () => {
    await stopAll();
    // An empty log has no room left in its last block.
    Deno.truncateSync(disk.reach(join(world.data, "olliesrv.log")));
    const makeRoom = fill(world.data);
    for (const verb of ["start", "fgstart"]) {
      await fails([verb], /data folder.*No space left.*Free some disk space/);
    }
    makeRoom();
  });

  await t.step("a start on a read-only disk says so", async () => {
    assert.equal((await inside("mount", "-o", "remount,bind,ro", world.data)).code, 0);
    for (const verb of ["start", "fgstart"]) {
      await fails([verb], /data folder.*Read-only.*OLLIE_DATA_PATH/);
    }
    assert.equal((await inside("mount", "-o", "remount,bind,rw", world.data)).code, 0);
  });

  await t.step("turned read-only in a turn, it says so, and takes work again after", async () => {
    const command = `!echo once >> ran; ${gate("go")}; echo survived`;
    const asked = fails(["ask", "--session", "one", command], READ_ONLY);
    await eventually("the command runs", () => world.read("ran"));
    // The kernel refuses a remount while the service has files open, so a mount goes on top.
    assert.equal((await inside("mount", "--bind", "-o", "ro", world.data, world.data)).code, 0);
    world.write("go", "");
    await asked;
    await fails(["ask", "--session", "one", "!touch refused"], READ_ONLY);
    await fails(["ask", "--name", "two", "!touch refused"], READ_ONLY);
    for (const verb of ["rn other", "kill"]) await fails(["write", "s/one/ctl", verb], READ_ONLY);
    assert.match(await succeeds("read", "s/one/chat"), /^ {2}after$/m);
    assert.equal((await inside("umount", world.data)).code, 0);
    assert.equal(await succeeds("ask", "--session", "one", "!cat ran"), "once\n");
    assert.equal(world.read("refused"), undefined);
    await stopAll();
  });

  await t.step("the session is whole afterwards", async () => {
    const chat = await succeeds("read", "s/one/chat");
    assert.match(chat, /^ {2}before\n.*^ {2}after\n.*^ {2}survived\n/ms);
    assert.doesNotMatch(chat, /refused|half-written/);
  });
});
