/**
 * The broker's copies of the sockets that it made, through which it binds and connects them. A copy
 * keeps a socket open, so each is closed once the socket is in use, or no tool has it any more.
 */
import { attempt } from "../../../../base/errors.ts";
import { descendants } from "../../../../host/processes/process_tree.ts";
import type { Call } from "../calls/call.ts";
import { E, fail, unlessFailed } from "../calls/errors.ts";
import { AT, close, nameOfOpen, readLink } from "../calls/kernel.ts";

const SWEEP_MS = 500;
const SLOWEST_SWEEP_MS = 30_000;

export interface HeldSocket {
  readonly fd: number;
  readonly family: number;
  readonly type: number;
}

/** What /proc calls the file of a descriptor. For a socket, that is `socket:[INODE]`. */
const nameOf = (path: string): string | undefined => unlessFailed(() => readLink(AT.FDCWD, path));

export class HeldSockets {
  readonly #held = new Map<string, HeldSocket>();
  #interval = SWEEP_MS;
  #sweepAt = Infinity;

  add(socket: HeldSocket): void {
    this.#held.set(nameOfOpen(socket.fd), socket);
    this.#interval = SWEEP_MS;
    this.#sweepAt = Math.min(this.#sweepAt, performance.now() + SWEEP_MS);
  }

  /** The socket that is the call's first argument. Undefined if it is in use already. */
  of(call: Call): HeldSocket | undefined {
    const name = (call.int(0) < 0 ? undefined : nameOf(call.pathOf(call.int(0)))) ?? fail(E.BADF);
    return name.startsWith("socket:") ? this.#held.get(name) : fail(E.NOTSOCK);
  }

  release({ fd }: HeldSocket): void {
    this.#held.delete(nameOfOpen(fd));
    close(fd);
    if (this.#held.size === 0) this.#sweepAt = Infinity;
  }

  /** Closes the sockets that the tools have closed, except `spared`. */
  sweep(spared?: HeldSocket): void {
    const unseen = new Map(this.#held);
    // A socket that moves to another descriptor or process can elude one search.
    for (let searches = 0; searches < 2 && unseen.size > 0; searches++) {
      for (const { pid } of descendants(() => true)) {
        const entries = attempt(() => Array.from(Deno.readDirSync(`/proc/${pid}/fd`))) ?? [];
        for (const { name } of entries) unseen.delete(nameOf(`/proc/${pid}/fd/${name}`) ?? "");
      }
    }
    for (const socket of unseen.values()) if (socket !== spared) this.release(socket);
  }

  /** Sweeps if that is due. Returns the milliseconds until the next sweep, or Infinity. */
  sweepIfDue(): number {
    if (performance.now() >= this.#sweepAt) {
      this.#interval = Math.min(this.#interval * 2, SLOWEST_SWEEP_MS);
      this.#sweepAt = performance.now() + this.#interval;
      this.sweep();
    }
    return Math.max(this.#sweepAt - performance.now(), 0);
  }
}
