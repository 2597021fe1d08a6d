import { isAbsolute } from "node:path";
import { attempt } from "../../../lib/base/errors.ts";
import {
  findHostProgram,
  hostEnvironment,
  isBeyondReach,
} from "../../../lib/host/processes/programs.ts";
import { argumentsFor } from "./arguments.ts";
import type { Notification } from "./notification_text.ts";

const TIMEOUT_MS = 10_000;
const MAX_RUNNING = 8;
const SYSTEM_NOTIFIER = Deno.build.os === "darwin" ? "osascript" : "notify-send";

const killGroup = (pid: number): void => attempt(() => Deno.kill(-pid, "SIGKILL"));

/** Notifies by running a program, with no shell: the user's `command`, or else the system's. */
export class ProgramNotifier {
  readonly #running = new Set<number>();

  constructor(readonly command: readonly string[], readonly timeoutMs = TIMEOUT_MS) {}

  /** Rejects on failure. Runs nothing from `writable`, the trees that tools can change. */
  async send(message: Notification, writable: readonly string[]): Promise<void> {
    const [name = SYSTEM_NOTIFIER, ...given] = this.command;
    // Check the arguments too, since one may be a script, as in `sh /path/script`.
    const exposed = this.command.find((word) => isAbsolute(word) && !isBeyondReach(word, writable));
    if (exposed) throw new Error(`tools can change ${exposed}; move it out of the workspace`);
    const program = isAbsolute(name) ? name : findHostProgram(name, writable);
    if (!program) {
      throw new Error(
        `found no ${name} outside the workspaces; install it, ` +
          "or set OLLIE_NOTIFY_COMMAND or OLLIE_NOTIFY=off",
      );
    }
    if (this.#running.size >= MAX_RUNNING) throw new Error(`${name} is busy with earlier ones`);
    const child = new Deno.Command(program, {
      args: [...given, ...argumentsFor(program, message)],
      cwd: "/",
      clearEnv: true,
      env: hostEnvironment(writable),
      detached: true,
      stdin: "null",
      stdout: "null",
      stderr: "null",
    }).spawn();
    this.#running.add(child.pid);
    let late = false;
    const timer = setTimeout(() => {
      late = true;
      killGroup(child.pid);
    }, this.timeoutMs);
    const { success, signal, code } = await child.status;
    clearTimeout(timer);
    this.#running.delete(child.pid);
    if (late) throw new Error(`${name} took over ${this.timeoutMs / 1000} s, and was killed`);
    if (!success) throw new Error(`${name} ended with ${signal ?? code}`);
  }

  /** Aborts the notifications in progress. */
  close(): void {
    this.#running.forEach(killGroup);
  }
}
