import { libc, pause, SIGKILL } from "../ffi/libc.ts";
import { currentOs, type ProcessEntry } from "./os.ts";

const KILL_TIMEOUT_MS = 2000;

function withDescendants(roots: ProcessEntry[], all: ProcessEntry[]): ProcessEntry[] {
  const children = Map.groupBy(all, (entry) => entry.parent);
  const found = new Set(roots);
  for (const entry of found) children.get(entry.pid)?.forEach((child) => found.add(child));
  return [...found];
}

/** This process's live descendants that match `selects`, and their descendants. */
export function descendants(selects: (entry: ProcessEntry) => boolean): ProcessEntry[] {
  const all = currentOs().processes();
  const mine = withDescendants(all.filter((entry) => entry.parent === Deno.pid), all);
  return withDescendants(mine.filter(selects), mine).filter((entry) => !entry.zombie);
}

/** Kills until none is left, since a process may fork between the listing and the kill. */
export function killDescendants(selects: (entry: ProcessEntry) => boolean): void {
  const deadline = performance.now() + KILL_TIMEOUT_MS;
  for (let left = descendants(selects); left.length > 0; left = descendants(selects)) {
    for (const { pid, group } of left) {
      // Killing a whole group is atomic, which outruns a fork bomb. Each child leads its own
      // session, so no descendant is in this process's group.
      if (group > 1) libc().kill(-group, SIGKILL);
      libc().kill(pid, SIGKILL);
    }
    if (performance.now() > deadline) return;
    pause(1);
  }
}
