import { warn } from "../../lib/cli/output.ts";
import { messageOf } from "../../lib/base/errors.ts";
import { IdleTimer } from "../../lib/base/idle_timer.ts";
import type { StartSandbox } from "./sandbox_slot.ts";
import { Workbench } from "./tool_session.ts";

interface Entry {
  readonly bench: Workbench;
  readonly idle: IdleTimer;
}

/** The workbenches in use, by key. An idle one gives up its sandbox and its memory. */
export class Workbenches {
  readonly #entries = new Map<string, Entry>();

  constructor(private readonly start: StartSandbox, private readonly idleMs: number) {}

  /** Calls `action` at once, and keeps the workbench from going idle until it is done. */
  async use<T>(key: string, action: (bench: Workbench) => T | Promise<T>): Promise<T> {
    const { bench, idle } = this.#entries.get(key) ?? this.#open(key);
    const release = idle.hold();
    try {
      return await action(bench);
    } finally {
      release();
    }
  }

  all(): [string, Workbench][] {
    return Array.from(this.#entries, ([key, { bench }]) => [key, bench]);
  }

  async busy(): Promise<boolean> {
    return (await Promise.all(this.all().map(([, bench]) => bench.busy()))).includes(true);
  }

  async close(): Promise<void> {
    for (const { idle } of this.#entries.values()) idle.cancel();
    await Promise.allSettled(this.all().map(([, bench]) => bench.close()));
  }

  #open(key: string): Entry {
    const bench = new Workbench(key, this.start);
    const idle: IdleTimer = new IdleTimer(this.idleMs, () => bench.busy(), async () => {
      await bench.stop().catch((error) => warn(`toolsrv: ${key}: ${messageOf(error)}`));
      if (idle.expired && bench.dispensable) this.#entries.delete(key);
    });
    const entry = { bench, idle };
    this.#entries.set(key, entry);
    return entry;
  }
}
