/** A helper that was started early must never stand in for another than the one that is planned. */
import assert from "node:assert/strict";
import { HelperProcess, withPrefix } from "../../lib/sandbox/substrates/linux/helper_process.ts";
import { unsharePrefix } from "../../lib/sandbox/substrates/linux/unshare.ts";
import { testWith } from "../support/need.ts";
import { mustRun, temporaryFolder } from "../support/shared.ts";
import { IS_ROOT } from "../support/world.ts";

const lacks = (Deno.build.os !== "linux" || !IS_ROOT) && "needs root on Linux";
const waiting = (privateNetwork) =>
  withPrefix(unsharePrefix(privateNetwork, []), { path: "/bin/cat", args: [], env: {} });

if (import.meta.main) {
  const folder = temporaryFolder("ollie-head-start-");
  const early = new HelperProcess(waiting(false));
  const answers = [early.matches(waiting(false)), early.matches(waiting(true))];
  await mustRun("mount", ["-t", "tmpfs", "none", folder]);
  answers.push(early.matches(waiting(false)));
  await mustRun("umount", [folder]);
  Deno.removeSync(folder);
  await early.discard();
  const children = Deno.readTextFileSync(`/proc/self/task/${Deno.pid}/children`);
  console.log(JSON.stringify([...answers, children]));
} else {
  testWith(lacks, "an early helper serves no other network and no other mounts", async () => {
    // With mounts of its own, which other tests do not change.
    const words = ["--mount", Deno.execPath(), "run", "-A", "--no-check", import.meta.filename];
    assert.deepEqual(JSON.parse(await mustRun("unshare", words)), [true, false, false, ""]);
  });
}
