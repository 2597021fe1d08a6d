/** Refused connections that wait while a client asks its user about them. */
import { unlessAborted } from "../../lib/base/waiting.ts";
import { QUESTION_MS, type Refusal } from "../../lib/protocol/reports.ts";
import type { Asker } from "../../lib/sandbox/contract/network.ts";

/** A client that has just been answered is about to call again. */
const NEXT_CALL_MS = 2000;
const MAX_WAITING = 8;

interface Waiting extends Refusal {
  readonly over: PromiseWithResolvers<void>;
}

interface Watch {
  readonly waiting: Map<string, Waiting>;
  calls: number;
  answeredAt: number;
  arrived: PromiseWithResolvers<void>;
}

/** By key, and apart from the tool sessions, so that a client that listens keeps no sandbox up. */
export class Refusals {
  readonly #watches = new Map<string, Watch>();
  #lastId = 0;

  askerFor(key: string): Asker {
    return { isListening: () => !!this.#listened(key), ask: (...args) => this.#ask(key, ...args) };
  }

  /** Waits for refusals whose id is above `after`. Connections wait only while a client does this. */
  async next(key: string, after: number, signal: AbortSignal): Promise<Refusal[]> {
    const watch = this.#watches.get(key) ??
      { waiting: new Map(), calls: 0, answeredAt: 0, arrived: Promise.withResolvers() };
    this.#watches.set(key, watch);
    const news = (): Waiting[] => [...watch.waiting.values()].filter(({ id }) => id > after);
    watch.calls++;
    try {
      while (news().length === 0) await unlessAborted(watch.arrived.promise, signal);
      watch.answeredAt = Date.now();
      return news().map(({ over: _, ...refusal }) => refusal);
    } catch (error) {
      watch.answeredAt = 0;
      for (const { over } of news()) over.resolve();
      throw error;
    } finally {
      watch.calls--;
      this.#dropIfUnused(key);
    }
  }

  /** Lets the connections that wait for `pattern` go on, to be judged by the allowlist again. */
  release(key: string, pattern: string): void {
    this.#watches.get(key)?.waiting.get(pattern)?.over.resolve();
  }

  #listened(key: string): Watch | undefined {
    const watch = this.#watches.get(key);
    return watch && (watch.calls > 0 || Date.now() - watch.answeredAt < NEXT_CALL_MS)
      ? watch
      : undefined;
  }

  #dropIfUnused(key: string): void {
    if (!this.#listened(key) && !this.#watches.get(key)?.waiting.size) this.#watches.delete(key);
  }

  async #ask(key: string, pattern: string, reason: string, kind?: "push"): Promise<void> {
    const known = this.#watches.get(key)?.waiting.get(pattern);
    if (known) return await known.over.promise;
    const watch = this.#listened(key);
    if (!watch || watch.waiting.size >= MAX_WAITING) return;
    // By the clock, so that the ids go on rising when toolsrv restarts.
    const id = this.#lastId = Math.max(this.#lastId + 1, Date.now());
    const over = Promise.withResolvers<void>();
    watch.waiting.set(pattern, { id, pattern, reason, kind, over });
    watch.arrived.resolve();
    watch.arrived = Promise.withResolvers();
    const timer = setTimeout(over.resolve, QUESTION_MS);
    Deno.unrefTimer(timer);
    await over.promise;
    clearTimeout(timer);
    watch.waiting.delete(pattern);
    this.#dropIfUnused(key);
  }
}
