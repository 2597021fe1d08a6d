/** Lets readers sleep until something they wait for holds. */
export class ChangeSignal {
  readonly #sleepers = new Set<() => void>();

  announce(): void {
    for (const wake of this.#sleepers) wake();
  }

  /** `holds` is asked now and at each change, so no passing state is missed. It may throw. */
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
        this.#sleepers.delete(check);
        signal.removeEventListener("abort", check);
      };
      this.#sleepers.add(check);
      signal.addEventListener("abort", check);
      check();
    });
  }
}
