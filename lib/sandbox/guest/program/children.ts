import { libc, pause, SIGTERM, WNOHANG } from "../../../host/ffi/libc.ts";
import { currentOs, type ProcessEntry } from "../../../host/processes/os.ts";
import { descendants, killDescendants } from "../../../host/processes/process_tree.ts";
import { exitCodeOf } from "../../../host/processes/spawn.ts";
import { withMaxOomScore } from "./oom_score.ts";
import type { Poller } from "./poller.ts";

interface Leader {
  readonly tag: number;
  readonly onExit: (code: number) => void;
}

/** The guest's child processes. Every descendant of a command carries that command's tag. */
export class Children {
  readonly #leaders = new Map<number, Leader>();
  readonly #attached = new Set<number>();

  constructor(poller: Poller) {
    const { fd, drain } = currentOs().watchChildren();
    poller.whenReadable(fd, () => {
      drain();
      this.reap();
    });
  }

  /** `spawn` starts the process and returns its pid. */
  start(tag: number, spawn: () => number, onExit: (code: number) => void): void {
    currentOs().tagChildren(tag);
    const pid = withMaxOomScore(spawn);
    currentOs().tagLeader?.(pid, tag);
    this.#leaders.set(pid, { tag, onExit });
  }

  /** Reaps exited commands and orphans. Returns true if any process is still alive. */
  reap(): boolean {
    const status = new Int32Array(1);
    for (;;) {
      const pid = libc().waitpid(-1, status, WNOHANG);
      if (pid <= 0) return pid === 0 || (currentOs().hasStrays?.() ?? false);
      const leader = this.#leaders.get(pid);
      this.#leaders.delete(pid);
      if (leader) this.#attached.delete(leader.tag);
      leader?.onExit(exitCodeOf(status[0]!));
    }
  }

  /** Marks a process tree as one that a client talks to, such as a terminal or an MCP server. */
  markAttached(tag: number): void {
    this.#attached.add(tag);
  }

  /** True when a process is alive outside the attached trees. */
  hasJobs(): boolean {
    const isJob = ({ pid }: ProcessEntry): boolean =>
      !this.#attached.has(currentOs().tagOf(pid) ?? 0);
    return this.reap() && descendants(isJob).length > 0;
  }

  signalGroup(tag: number, signal: number): void {
    const pid = this.#leaderOf(tag);
    if (pid !== undefined) libc().kill(-pid, signal);
  }

  killTree(tag: number): void {
    const leader = this.#leaderOf(tag);
    killDescendants(({ pid, group }) => group === leader || currentOs().tagOf(pid) === tag);
    this.reap();
  }

  terminateAll(graceMs: number): void {
    if (!this.reap()) return;
    for (const { pid } of descendants(() => true)) libc().kill(pid, SIGTERM);
    const deadline = performance.now() + graceMs;
    while (this.reap() && performance.now() < deadline) pause(2);
  }

  /** Kills every process without reporting its exit, for use once the link has closed. */
  killAll(): void {
    this.#leaders.clear();
    if (this.reap()) killDescendants(() => true);
    this.reap();
  }

  #leaderOf(tag: number): number | undefined {
    for (const [pid, leader] of this.#leaders) if (leader.tag === tag) return pid;
    return undefined;
  }
}
