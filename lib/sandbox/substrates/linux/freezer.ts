import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { attempt, UserError } from "../../../base/errors.ts";
import { spawnPiped } from "../../../host/processes/piped_child.ts";
import type { Freezer } from "../../contract/launcher.ts";
import {
  type Cgroup,
  counter,
  freezeWrite,
  read,
  write,
} from "../../linux_kernel/limits/cgroup.ts";

const TIMEOUT_MS = 5000;
const LOOKS_PER_TRY = 12;

function isFrozen(cgroup: Cgroup): boolean {
  return cgroup.version === 1
    ? read(cgroup, "freezer.state").trim() === "FROZEN"
    : counter(cgroup, "cgroup.events", "frozen") === 1;
}

/**
 * A frozen guest cannot see toolsrv die, and cgroup v1 delays even SIGKILL. So during a freeze, a
 * shell outside the cgroup waits for EOF on a pipe from toolsrv, and then thaws the cgroup.
 */
function startThawer(cgroup: Cgroup): Deno.ChildProcess {
  const [file, word] = freezeWrite(cgroup, false);
  const script = `trap '' HUP INT TERM; read -r _; echo "$1" > "$2"`;
  const argv = ["/bin/sh", "-c", script, "ollie-thaw", word, join(cgroup.path, file)];
  return spawnPiped(argv, {}, "null");
}

export class CgroupFreezer implements Freezer {
  #thawer: Deno.ChildProcess | undefined;

  /** `find` is a function because a systemd scope's cgroup is known only after it has started. */
  constructor(private readonly find: () => Cgroup) {}

  async freeze(): Promise<void> {
    const cgroup = this.find();
    const thawer = this.#thawer ??= startThawer(cgroup);
    try {
      const deadline = performance.now() + TIMEOUT_MS;
      for (let looks = 1; this.#thawer === thawer && performance.now() < deadline; await delay(1)) {
        // A tool cannot freeze while a frozen broker owes it an answer, so both get another turn.
        if (looks++ % LOOKS_PER_TRY === 0) {
          write(cgroup, ...freezeWrite(cgroup, false));
          continue;
        }
        // Cgroup v1 can miss a task that is in the middle of a vfork, so the write is repeated.
        write(cgroup, ...freezeWrite(cgroup, true));
        if (isFrozen(cgroup)) return;
      }
      throw new UserError("the sandbox did not freeze: it ended, or a tool is stuck in the kernel");
    } catch (error) {
      await this.thaw().catch(() => {});
      throw error;
    }
  }

  async thaw(): Promise<void> {
    const cgroup = this.find();
    write(cgroup, ...freezeWrite(cgroup, false));
    await this.close();
  }

  async close(): Promise<void> {
    const thawer = this.#thawer;
    this.#thawer = undefined;
    attempt(() => thawer?.kill("SIGKILL"));
    await thawer?.status;
    await thawer?.stdin.close().catch(() => {});
  }
}
