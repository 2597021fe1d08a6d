/** Lets tools act on each other, and on no other process. An id is a register, which cannot change. */
import { processEntry } from "../../../host/processes/os_linux.ts";
import { descendants } from "../../../host/processes/process_tree.ts";
import { type Answer, CONTINUE } from "./calls/call.ts";
import { E, fail } from "./calls/errors.ts";

/** Whether the process or thread `id` descends from the guest, which adopts all orphans. */
function isTool(id: number, guest: number): boolean {
  let entry = processEntry(id) ?? fail(E.SRCH);
  while (entry.parent > 1 && entry.parent !== guest) {
    // A parent that has just ended has left its child to another. One that /proc hides is foreign.
    const next = processEntry(entry.parent) ?? processEntry(entry.pid) ?? fail(E.SRCH);
    if (next.pid === entry.pid && next.parent === entry.parent) return false;
    entry = next;
  }
  return entry.parent === guest;
}

export function serveOnProcess(id: number, guest: number): Answer {
  return isTool(id, guest) ? CONTINUE : fail(E.PERM);
}

/** For a kernel whose Landlock cannot scope signals. `target` is the first argument of `kill`. */
export function serveKill(target: number, guest: number): Answer {
  if (target > 0) return serveOnProcess(target, guest);
  // Every tool's group lies in a session that began in the sandbox.
  if (target === 0) return CONTINUE;
  if (target === -1) fail(E.PERM);
  return descendants(({ group }) => group === -target).length > 0 ? CONTINUE : fail(E.SRCH);
}
