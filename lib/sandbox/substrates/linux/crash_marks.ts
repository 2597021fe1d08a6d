/** The records by which a new toolsrv finds a sandbox's cgroups and processes after a crash. */
import { basename, join } from "node:path";
import type { Cgroup } from "../../linux_kernel/limits/cgroup.ts";

const FIRST_MARK = 1n << 62n;

export const cgroupRecord = (stateFolder: string): string => join(stateFolder, "cgroups.json");

/** Call it before the cgroups are created. */
export function recordCgroups(stateFolder: string, cgroups: readonly Cgroup[]): void {
  Deno.writeTextFileSync(cgroupRecord(stateFolder), JSON.stringify({ format: 1, cgroups }));
}

/** The hard RLIMIT_LOCKS that marks a sandbox's processes. It is inherited, and has no effect. */
export function markOf(stateFolder: string): string | undefined {
  const ref = basename(stateFolder);
  return /^[0-9a-f]{10}$/.test(ref) ? String(FIRST_MARK + BigInt(`0x${ref}`)) : undefined;
}
