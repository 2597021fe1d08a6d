/** A condition variable: lets readers wait until a predicate on a session holds. */
export class ChangeSignal {
  readonly #waiters = new Set<() => void>();

  announce(): void {
    for (const wake of this.#waiters) wake();
  }

  /** Calls `holds` now and at each change, so no brief state is missed. Rejects if it throws. */
  until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const check = () => {
        try {
          if (holds()) resolve();
          else if (signal.aborted) reject(signal.reason);
          else return;
        } catch (error) {
          reject(error);
        }
        this.#waiters.delete(check);
        signal.removeEventListener("abort", check);
      };
      this.#waiters.add(check);
      signal.addEventListener("abort", check);
      check();
    });
  }
}
