import { checked, EINTR, errno, libc, POLLIN, POLLOUT } from "../../../host/ffi/libc.ts";

type Handler = () => void;

/** Calls handlers for ready descriptors. A handler must expect spurious wake-ups. */
export class Poller {
  readonly #readers = new Map<number, Handler>();
  readonly #writers = new Map<number, Handler>();

  /** An undefined handler stops watching `fd`. */
  whenReadable(fd: number, handler: Handler | undefined): void {
    if (handler) this.#readers.set(fd, handler);
    else this.#readers.delete(fd);
  }

  whenWritable(fd: number, handler: Handler | undefined): void {
    if (handler) this.#writers.set(fd, handler);
    else this.#writers.delete(fd);
  }

  pollOnce(): void {
    const interests = [
      ...Array.from(this.#readers.keys(), (fd) => ({ fd, events: POLLIN, of: this.#readers })),
      ...Array.from(this.#writers.keys(), (fd) => ({ fd, events: POLLOUT, of: this.#writers })),
    ];
    // A struct pollfd is an int and two shorts: events, then revents.
    const table = new Int32Array(interests.flatMap(({ fd, events }) => [fd, events]));
    const ready = libc().poll(table, interests.length, -1);
    if (ready < 0 && errno() === EINTR) return;
    checked(ready, "poll");
    interests.forEach(({ fd, of }, index) => {
      if (table[index * 2 + 1]! >>> 16 !== 0) of.get(fd)?.();
    });
  }
}
