import { MAX_DELAY_MS } from "./waiting.ts";

/** Calls `onIdle` once there has been no `hold` for `ms`, and `busy` returns false. */
export class IdleTimer {
  #holds = 0;
  #lastUse = performance.now();
  #timer?: ReturnType<typeof setTimeout>;
  #state: "watching" | "expired" | "cancelled" = "watching";

  constructor(
    private readonly ms: number,
    private readonly busy: () => Promise<boolean>,
    private readonly onIdle: () => void,
  ) {
    this.#checkIn(ms);
  }

  /** True when `onIdle` was called, and there has been no `hold` since. */
  get expired(): boolean {
    return this.#state === "expired";
  }

  /** Postpones idleness until the returned function is called. Resets no running timer. */
  hold(): () => void {
    this.#holds++;
    if (this.expired) {
      this.#state = "watching";
      this.#checkIn(this.ms);
    }
    return () => {
      this.#holds--;
      this.#lastUse = performance.now();
    };
  }

  cancel(): void {
    this.#state = "cancelled";
    clearTimeout(this.#timer);
  }

  #checkIn(ms: number): void {
    this.#timer = setTimeout(() => this.#check(), Math.min(ms, MAX_DELAY_MS));
  }

  #remainingMs(): number {
    return this.#holds > 0 ? this.ms : this.#lastUse + this.ms - performance.now();
  }

  async #check(): Promise<void> {
    if (this.#remainingMs() <= 0 && await this.busy()) this.#lastUse = performance.now();
    if (this.#state === "cancelled") return;
    // Computed again, because `hold` may have been called while `busy` was awaited.
    const remainingMs = this.#remainingMs();
    if (remainingMs > 0) return this.#checkIn(remainingMs);
    this.#state = "expired";
    this.onIdle();
  }
}
