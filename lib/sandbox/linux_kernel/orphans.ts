/** Kills orphaned tools. toolsrv is a subreaper, so it adopts those of a guest that was killed. */
import { setTimeout as delay } from "node:timers/promises";
import { attempt } from "../../base/errors.ts";
import { libc, SIGKILL, WNOHANG } from "../../host/ffi/libc.ts";
import { linux, processEntry } from "../../host/processes/os_linux.ts";

const TIMEOUT_MS = 5000;

/** The pids of running guests. They are confined children too, but Deno reaps them. */
export const liveGuests = new Set<number>();

export function childrenOf(pid: number): number[] {
  const listed = attempt(() => Deno.readTextFileSync(`/proc/${pid}/task/${pid}/children`));
  if (listed !== undefined) return listed.split(" ").filter(Boolean).map(Number);
  return linux.processes().filter(({ parent }) => parent === pid).map((child) => child.pid);
}

function seccompFilters(pid: number): number {
  const status = attempt(() => Deno.readTextFileSync(`/proc/${pid}/status`)) ?? "";
  return Number(/^Seccomp_filters:\s*(\d+)/m.exec(status)?.[1] ?? 0);
}

/**
 * Kills and reaps the orphans. A tool is recognised by its seccomp filter, which it cannot drop,
 * and a helper that has no filter yet by the process `group` of its launch.
 */
export async function killOrphans(group: number): Promise<void> {
  const deadline = performance.now() + TIMEOUT_MS;
  while (performance.now() < deadline) {
    const orphans = childrenOf(Deno.pid)
      .filter((pid) => !liveGuests.has(pid))
      .filter((pid) =>
        seccompFilters(pid) > seccompFilters(Deno.pid) || processEntry(pid)?.group === group
      );
    if (orphans.length === 0) return;
    for (const pid of orphans) {
      const own = processEntry(pid)?.group ?? 0;
      if (own > 1) libc().kill(-own, SIGKILL);
      libc().kill(pid, SIGKILL);
    }
    await delay(1);
    for (const pid of orphans) libc().waitpid(pid, null, WNOHANG);
  }
}
