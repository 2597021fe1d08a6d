import { MAX_DELAY_MS } from "./waiting.ts";

/** Calls `onIdle` once nothing has held it for `ms`, and `busy` says no. */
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

  /** Whether `onIdle` was called, and nothing has held it since. */
  get expired(): boolean {
    return this.#state === "expired";
  }

  /** Returns the function that lets go. While the timer is watching, neither touches a timer. */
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
    // Asked again, because a call may have come during the wait for `busy`.
    const remainingMs = this.#remainingMs();
    if (remainingMs > 0) return this.#checkIn(remainingMs);
    this.#state = "expired";
    this.onIdle();
  }
}
