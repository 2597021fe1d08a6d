import { unlessFailed } from "../calls/errors.ts";
import { close, type Status, statusOf } from "../calls/kernel.ts";

/** Files that the broker made for tools. Each is held open, so its inode passes to no other file. */
export class OwnFiles {
  readonly #held = new Map<string, number>();

  /** Takes over `fd`. */
  add(fd: number): void {
    for (const [identity, held] of this.#held) {
      if (unlessFailed(() => statusOf(held).links)) continue;
      this.#held.delete(identity);
      close(held);
    }
    const { identity } = statusOf(fd);
    if (this.#held.has(identity)) close(fd);
    else this.#held.set(identity, fd);
  }

  has({ identity }: Status): boolean {
    const held = this.#held.get(identity);
    // A terminal's inode number does pass on, once its master is closed and its name is gone.
    return held !== undefined && (unlessFailed(() => statusOf(held).links) ?? 0) > 0;
  }
}
