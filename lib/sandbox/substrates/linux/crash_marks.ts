/** How the next toolsrv finds the cgroups and processes of a sandbox whose own has crashed. */
import { basename, join } from "node:path";
import type { Cgroup } from "../../linux_kernel/limits/cgroup.ts";

const FIRST_MARK = 1n << 62n;

export const cgroupRecord = (stateFolder: string): string => join(stateFolder, "cgroups.json");

/** Call it before they are made. */
export function recordCgroups(stateFolder: string, cgroups: readonly Cgroup[]): void {
  Deno.writeTextFileSync(cgroupRecord(stateFolder), JSON.stringify({ format: 1, cgroups }));
}

/** The hard RLIMIT_LOCKS of a sandbox's processes, which the kernel passes on and never uses. */
export function markOf(stateFolder: string): string | undefined {
  const ref = basename(stateFolder);
  return /^[0-9a-f]{10}$/.test(ref) ? String(FIRST_MARK + BigInt(`0x${ref}`)) : undefined;
}
