import { attempt } from "../../../base/errors.ts";
import { linux } from "../../../host/processes/os_linux.ts";
import { terminalPath } from "../../../host/processes/pty.ts";

/** Opens PTYs for the guest to inherit. Failures are ignored, since commands need no PTY. */
export function openTerminals(count: number): { master: number; path: string }[] {
  return Array.from({ length: count }, () => attempt(linux.openTerminal)).flatMap((master) => {
    if (master === undefined) return [];
    linux.setCloseOnExec(master, false);
    return { master, path: terminalPath(master) };
  });
}
