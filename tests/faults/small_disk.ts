import assert from "node:assert/strict";
import { attempt } from "../../lib/base/errors.ts";
import { programs } from "../support/need.ts";
import { processes } from "../support/processes.ts";
import { eventually } from "../support/world.ts";

export const needsDisk = [
  programs("unshare", "nsenter", "mount", "umount", "ps"),
  Deno.uid() !== 0 && "needs root",
];

/** Mounts a tmpfs on each of `folders`, in a mount namespace in which olliesrv then runs. */
export async function smallDisks(world, megabytes, folders) {
  const script =
    `for each; do mount -t tmpfs -o size=${megabytes}m,mode=700 disk "$each" || exit; done
    touch ${world.root}/mounted; exec sleep 600`;
  const holder = world.spawnCommand(["unshare", "--mount", "sh", "-c", script, "sh", ...folders], {
    stdout: "null",
    stderr: "inherit",
  });
  await eventually("the disk is mounted", () => world.read(`${world.root}/mounted`) !== undefined);
  const inside = (...words) =>
    world.runCommand([
      "nsenter",
      `-t${holder.pid}`,
      "--mount",
      "env",
      "-C",
      world.workspace,
      ...words,
    ]);
  const olliesrv = (...args) => inside(...world.command("olliesrv"), ...args);
  const reach = (path) => `/proc/${holder.pid}/root${path}`;
  async function succeeds(...args) {
    const { code, stdout, stderr } = await olliesrv(...args);
    assert.equal(code, 0, stderr);
    return stdout;
  }
  return {
    inside,
    olliesrv,
    succeeds,
    /** A path of the namespace, as the test can open it. */
    reach,
    async fails(args, cause) {
      const { code, stderr } = await olliesrv(...args);
      assert.equal(code, 1, stderr);
      assert.match(stderr, cause);
    },
    /** Fills the disk at `folder` but for `spare` bytes, and returns a function that makes room. */
    fill(folder, spare = 0) {
      const filler = reach(`${folder}/filler`);
      const bytes = new Uint8Array((megabytes + 1) * 2 ** 20);
      assert.throws(() => Deno.writeFileSync(filler, bytes), /No space left/);
      Deno.truncateSync(filler, Deno.statSync(filler).size - spare);
      return () => Deno.removeSync(filler);
    },
    /** Waits for toolsrv too, whose tidying would make room on a disk just filled. */
    async stopAll() {
      await succeeds("stop");
      const mountsOf = (pid) => attempt(() => Deno.readLinkSync(`/proc/${pid}/ns/mnt`));
      const own = mountsOf(holder.pid);
      await eventually(
        "only the holder is left",
        () => processes().filter(({ pid }) => mountsOf(pid) === own).length === 1,
      );
    },
    [Symbol.asyncDispose]: () => olliesrv("stop"),
  };
}
