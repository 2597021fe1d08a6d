/** Cleans up a sandbox's processes and cgroups after its toolsrv crashed. */
import { basename } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import * as z from "zod/mini";
import { attempt } from "../../../base/errors.ts";
import { libc, SIGKILL } from "../../../host/ffi/libc.ts";
import { smallText } from "../../../host/files/probes.ts";
import { linux } from "../../../host/processes/os_linux.ts";
import { removeCgroups, SANDBOX_CGROUP } from "../../linux_kernel/limits/cgroup.ts";
import { cgroupRecord, markOf } from "./crash_marks.ts";
import { removeTree } from "../../../host/files/remove_tree.ts";
import { tempFolderOf } from "./broker_state.ts";

const TIMEOUT_MS = 5000;

const recordSchema = z.object({
  format: z.literal(1),
  cgroups: z.array(z.object({ version: z.literal([1, 2]), path: z.string() })),
});

async function killMarked(mark: string): Promise<boolean> {
  const line = new RegExp(`^Max file locks +\\S+ +${mark} `, "m");
  for (const end = performance.now() + TIMEOUT_MS; performance.now() < end; await delay(1)) {
    const marked = linux.processes()
      .filter(({ pid, zombie }) => !zombie && line.test(smallText(`/proc/${pid}/limits`)));
    if (marked.length === 0) return true;
    for (const { pid } of marked) libc().kill(pid, SIGKILL);
  }
  return false;
}

/** Kills what remains of the sandbox of an abandoned `stateFolder`. Returns true on success. */
export async function sweepCrashedSandbox(stateFolder: string): Promise<boolean> {
  const mark = markOf(stateFolder);
  if (mark === undefined || Deno.build.os !== "linux") return true;
  const record = attempt(() =>
    recordSchema.parse(JSON.parse(smallText(cgroupRecord(stateFolder))))
  );
  // Whatever the record says, only this sandbox's own cgroups are emptied.
  const own = (record?.cgroups ?? []).filter(({ path }) =>
    SANDBOX_CGROUP.test(basename(path)) && basename(path).includes(basename(stateFolder))
  );
  const removed = await removeCgroups(own);
  const killed = await killMarked(mark);
  const temp = tempFolderOf(stateFolder);
  if (killed && attempt(() => Deno.lstatSync(temp))?.uid === Deno.uid()) await removeTree(temp);
  return killed && removed;
}
