import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { attempt, UserError } from "../../../base/errors.ts";
import type { Freezer } from "../../contract/launcher.ts";
import {
  type Cgroup,
  counter,
  freezeOrder,
  read,
  write,
} from "../../linux_kernel/limits/cgroup.ts";

const PATIENCE_MS = 5000;

function isFrozen(cgroup: Cgroup): boolean {
  return cgroup.version === 1
    ? read(cgroup, "freezer.state").trim() === "FROZEN"
    : counter(cgroup, "cgroup.events", "frozen") === 1;
}

/**
 * A frozen guest cannot see toolsrv die, and version 1 holds back even SIGKILL. So while it is
 * frozen, a shell outside waits for the end of a pipe from toolsrv, and then thaws it.
 */
function startThawer(cgroup: Cgroup): Deno.ChildProcess {
  const [file, word] = freezeOrder(cgroup, false);
  const script = `trap '' HUP INT TERM; read -r _; echo "$1" > "$2"`;
  return new Deno.Command("/bin/sh", {
    args: ["-c", script, "ollie-thaw", word, join(cgroup.path, file)],
    clearEnv: true,
    cwd: "/",
    detached: true,
    stdin: "piped",
    stdout: "null",
    stderr: "null",
  }).spawn();
}

export class CgroupFreezer implements Freezer {
  #thawer: Deno.ChildProcess | undefined;

  /** A scope's cgroup is known only once it has started. */
  constructor(private readonly find: () => Cgroup) {}

  async freeze(): Promise<void> {
    const cgroup = this.find();
    const thawer = this.#thawer ??= startThawer(cgroup);
    try {
      const deadline = performance.now() + PATIENCE_MS;
      for (; this.#thawer === thawer && performance.now() < deadline; await delay(1)) {
        // Version 1 can miss a task that is in the middle of a vfork, unless it is told again.
        write(cgroup, ...freezeOrder(cgroup, true));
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
    write(cgroup, ...freezeOrder(cgroup, false));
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
