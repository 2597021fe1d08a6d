import assert from "node:assert/strict";
import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";
import { programs, testWith } from "../support/need.ts";
import { processes } from "../support/processes.ts";
import { gate } from "../support/toolsrv.ts";
import { createWorld, eventually } from "../support/world.ts";

const MOUNTER = 'mount -t tmpfs -o size=1m,mode=700 disk "$1" && touch mounted && exec sleep 600';
const READ_ONLY = /Read-only file system.*make it writable/i;
const needs = [
  programs("unshare", "nsenter", "mount", "umount", "ps"),
  Deno.uid() !== 0 && "needs root",
];

testWith(needs, "a data folder on a disk that fails", async (t) => {
  await using world = await createWorld({ form: "packed" });
  const holder = world.spawnCommand(["unshare", "--mount", "sh", "-c", MOUNTER, "sh", world.data], {
    stdout: "null",
    stderr: "inherit",
  });
  await eventually("the disk is mounted", () => world.read("mounted") !== undefined);
  const disk = `/proc/${holder.pid}/root${world.data}`;
  const inside = (...words) =>
    world.runCommand([
      "nsenter",
      `-t${holder.pid}`,
      "--mount",
      `--wd=${world.workspace}`,
      ...words,
    ]);
  const olliesrv = (...args) => inside(...world.command("olliesrv"), ...args);
  const succeeds = async (...args) => {
    const { code, stdout, stderr } = await olliesrv(...args);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const fails = async (args, cause) => {
    const { code, stderr } = await olliesrv(...args);
    assert.equal(code, 1, stderr);
    assert.match(stderr, cause);
  };
  const filler = join(disk, "filler");
  const fill = () =>
    assert.throws(() => Deno.writeFileSync(filler, new Uint8Array(2 ** 21)), /No space left/);
  /** Waits for toolsrv too, whose tidying would make room on a disk just filled. */
  const stopAll = async () => {
    await succeeds("stop");
    const mountsOf = (pid) => attempt(() => Deno.readLinkSync(`/proc/${pid}/ns/mnt`));
    const own = mountsOf(holder.pid);
    await eventually(
      "only the holder is left",
      () => processes().filter(({ pid }) => mountsOf(pid) === own).length === 1,
    );
  };
  await using _service = { [Symbol.asyncDispose]: () => olliesrv("stop") };
  await succeeds("ask", "--name", "one", "!echo before");

  await t.step("when full, it refuses work, and takes it again once there is room", async () => {
    await stopAll();
    await succeeds("start");
    fill();
    const long = `!touch refused # ${"x".repeat(9000)}`;
    await fails(["ask", "--session", "one", long], /No space left.*Free some disk space/);
    await fails(["ask", "--name", "two", "!true"], /No space left.*Free some disk space/);
    assert.match(await succeeds("read", "s/one/chat"), /^ {2}before$/m);
    Deno.removeSync(filler);
    assert.equal(await succeeds("ask", "--session", "one", "!echo after"), "after\n");
    assert.equal(world.read("refused"), undefined);
  });

  await t.step("a start on a full disk says so", async () => {
    await stopAll();
    // An empty log has no room left in its last block.
    Deno.truncateSync(join(disk, "olliesrv.log"));
    fill();
    for (const verb of ["start", "fgstart"]) {
      await fails([verb], /data folder.*No space left.*Free some disk space/);
    }
    Deno.removeSync(filler);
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
