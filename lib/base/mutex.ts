/** Runs actions one at a time, in the order given. One that fails holds up none after it. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  take<T>(action: () => T | Promise<T>): Promise<T> {
    const result = this.#last.then(action);
    this.#last = result.catch(() => {});
    return result;
  }
}
