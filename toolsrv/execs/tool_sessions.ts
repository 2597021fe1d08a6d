import { messageOf } from "../../lib/base/errors.ts";
import { IdleTimer } from "../../lib/base/idle_timer.ts";
import { warn } from "../../lib/cli/output.ts";
import { Refusals } from "./refusals.ts";
import type { StartSandbox } from "./sandbox_slot.ts";
import { ToolSession } from "./tool_session.ts";

interface Entry {
  readonly session: ToolSession;
  readonly idle: IdleTimer;
}

/** The tool sessions in use, by key. An idle one has its sandbox stopped, and is dropped. */
export class ToolSessions {
  readonly refusals = new Refusals();
  readonly #entries = new Map<string, Entry>();

  constructor(private readonly start: StartSandbox, private readonly idleMs: number) {}

  /** Calls `action` synchronously, and keeps the session from going idle until it is done. */
  async use<T>(key: string, action: (session: ToolSession) => T | Promise<T>): Promise<T> {
    const { session, idle } = this.#entries.get(key) ?? this.#open(key);
    const release = idle.hold();
    try {
      return await action(session);
    } finally {
      release();
    }
  }

  all(): [string, ToolSession][] {
    return Array.from(this.#entries, ([key, { session }]) => [key, session]);
  }

  async busy(): Promise<boolean> {
    return (await Promise.all(this.all().map(([, session]) => session.busy()))).includes(true);
  }

  async close(): Promise<void> {
    for (const { idle } of this.#entries.values()) idle.cancel();
    await Promise.allSettled(this.all().map(([, session]) => session.close()));
  }

  #open(key: string): Entry {
    const session = new ToolSession(key, async (wanted) => {
      const sandbox = await this.start(wanted);
      sandbox.askThrough(this.refusals.askerFor(key));
      return sandbox;
    });
    const idle: IdleTimer = new IdleTimer(this.idleMs, () => session.busy(), async () => {
      await session.stop().catch((error) => warn(`toolsrv: ${key}: ${messageOf(error)}`));
      if (idle.expired && session.isFullyStored) this.#entries.delete(key);
    });
    const entry = { session, idle };
    this.#entries.set(key, entry);
    return entry;
  }
}
