/** The seccomp listener: receives trapped calls, and answers them. */
import { O_CLOEXEC } from "../../../../host/ffi/libc_linux.ts";
import { syscallNames } from "../../plan/syscall_numbers.ts";
import { type Answer, Call, CONTINUE, type Handover, WAIT } from "./call.ts";
import { E, Failure, unlessFailed } from "./errors.ts";
import { close, trySystem } from "./kernel.ts";

const IOCTL = {
  RECV: 0xc0502100,
  SEND: 0xc0182101,
  ID_VALID: 0x40082102,
  ADDFD: 0x40182103,
  SET_FLAGS: 0x40082104,
};
const FLAG_CONTINUE = 1;
const SYNC_WAKE_UP = 1;
const LONGEST_RETRY_MS = 50;

export class Listener {
  readonly #names = syscallNames();
  /** The calls that would block, each with the time at which it came. */
  readonly #waiting = new Map<Call, number>();
  readonly #block = new ArrayBuffer(80);
  readonly #words = new BigInt64Array(this.#block);
  readonly #ints = new Int32Array(this.#block);

  constructor(readonly fd: number, private readonly serve: (call: Call) => Answer) {
    // From Linux 6.6, caller and broker take turns on one CPU, which halves the cost of a call.
    trySystem("ioctl", fd, IOCTL.SET_FLAGS, SYNC_WAKE_UP);
  }

  /** Serves one call. Call it only when the descriptor is readable. */
  serveNext(): void {
    this.#words.fill(0n);
    if (this.#ioctl(IOCTL.RECV) < 0) return;
    const name = this.#names.get(this.#ints[4]!)!;
    const call = new Call(this.#words[0]!, this.#ints[2]!, name, this.#words.slice(4));
    if (!this.#attempt(call)) this.#waiting.set(call, performance.now());
  }

  /** Tries the waiting calls again. Returns the milliseconds until the next try, or Infinity. */
  retryWaiting(): number {
    let soonest = Infinity;
    for (const [call, since] of this.#waiting) {
      this.#words[0] = call.id;
      if (this.#ioctl(IOCTL.ID_VALID) < 0 || this.#attempt(call) || this.#interrupt(call)) {
        this.#waiting.delete(call);
      } else {
        soonest = Math.min(soonest, LONGEST_RETRY_MS, Math.ceil((performance.now() - since) / 8));
      }
    }
    return soonest;
  }

  #interrupt(call: Call): boolean {
    const hasSignal = unlessFailed(() => call.hasSignal()) ?? false;
    if (hasSignal) this.#reply(call, -E.RESTARTSYS);
    return hasSignal;
  }

  /** Returns false if the call must wait. */
  #attempt(call: Call): boolean {
    let answer: Answer;
    try {
      using served = call;
      answer = this.serve(served);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      answer = -error.errno;
    }
    if (answer === WAIT) return false;
    this.#reply(call, typeof answer === "object" ? this.#handOver(call, answer) : answer);
    return true;
  }

  #handOver(call: Call, { fd, closeOnExec, keep }: Handover): number {
    this.#words[0] = call.id;
    this.#ints.set([0, fd, 0, closeOnExec ? O_CLOEXEC : 0], 2);
    const result = this.#ioctl(IOCTL.ADDFD);
    // Closed before the reply, or an exec of the file that was just written could get ETXTBSY.
    if (!keep) close(fd);
    return result;
  }

  #reply(call: Call, result: number | typeof CONTINUE): void {
    const value = result === CONTINUE ? 0 : result;
    this.#words.set([call.id, BigInt(Math.max(value, 0))]);
    this.#ints.set([Math.min(value, 0), result === CONTINUE ? FLAG_CONTINUE : 0], 4);
    this.#ioctl(IOCTL.SEND);
  }

  #ioctl(request: number): number {
    return trySystem("ioctl", this.fd, request, this.#block);
  }
}
