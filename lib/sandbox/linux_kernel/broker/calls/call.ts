/** One trapped call of a tool. Its memory may change at any time, so each part is read only once. */
import { O_CLOEXEC } from "../../../../host/ffi/libc_linux.ts";
import type { SyscallName } from "../../plan/syscall_numbers.ts";
import { textOf } from "./bytes.ts";
import { E, fail } from "./errors.ts";
import { AT, close, orFail, PATH_MAX, readProcFile, system, trySystem } from "./kernel.ts";

/** The kernel makes the call. Safe only if nothing that the tool can still change decided that. */
export const CONTINUE = Symbol("continue");
/** The call would block, and is tried again later. */
export const WAIT = Symbol("wait");

/** The call returns a copy of the broker's descriptor `fd`. */
export interface Handover {
  readonly fd: number;
  readonly closeOnExec: boolean;
  /** When true, the broker's descriptor stays open. */
  readonly keep?: true;
}

export type Answer = number | Handover | typeof CONTINUE | typeof WAIT;

const SHORT_PATH = 256;
/** In a thread's status, only its name comes before the umask. */
const UMASK_WITHIN = 160;
const pathBuffer = new Uint8Array(PATH_MAX);

export class Call implements Disposable {
  readonly #opened: number[] = [];
  #memory: number | undefined;

  constructor(
    readonly id: bigint,
    readonly thread: number,
    readonly name: SyscallName,
    private readonly args: BigInt64Array,
  ) {}

  /** An argument that the kernel takes as an `int`. */
  int(index: number): number {
    return Number(BigInt.asIntN(32, this.args[index]!));
  }

  word(index: number): bigint {
    return this.args[index]!;
  }

  /** Copies the bytes that an argument points to. */
  bytes(index: number, length: number): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(new ArrayBuffer(length));
    if (length > 0 && this.#read(index, bytes, length) < length) fail(E.FAULT);
    return bytes;
  }

  /** Copies the string that an argument points to. */
  text(index: number): string {
    for (const length of [SHORT_PATH, PATH_MAX]) {
      const read = pathBuffer.subarray(0, this.#read(index, pathBuffer, length));
      const end = read.indexOf(0);
      if (end >= 0) return textOf(read.subarray(0, end));
      if (read.length < length) fail(E.FAULT);
    }
    fail(E.NAMETOOLONG);
  }

  /** The path in /proc of one of the caller's descriptors, or of its directory for AT_FDCWD. */
  pathOf(fd: number): string {
    return fd === AT.FDCWD ? `/proc/${this.thread}/cwd` : `/proc/${this.thread}/fd/${fd}`;
  }

  /** Gives the broker the caller's umask, before it creates a file for the caller. */
  adoptUmask(): void {
    system("umask", parseInt(this.#status(UMASK_WITHIN, "Umask")[0]!, 8));
  }

  /** True if a signal waits for the caller, which the kernel holds back until the call ends. */
  hasSignal(): boolean {
    const [own, shared, blocked, process] = this.#status(
      PATH_MAX,
      "SigPnd",
      "ShdPnd",
      "SigBlk",
      "Tgid",
    );
    // The kernel gives a signal for the whole process to its first thread, unless that blocks it.
    const pending = BigInt(`0x${own}`) |
      (Number(process) === this.thread ? BigInt(`0x${shared}`) : 0n);
    return (pending & ~BigInt(`0x${blocked}`)) !== 0n;
  }

  /** Takes the result of an open. Throws if that failed, and else closes it when the call ends. */
  own(result: number): number {
    this.#opened.push(orFail(result));
    return result;
  }

  [Symbol.dispose](): void {
    this.#opened.splice(0).forEach(close);
    this.#memory = undefined;
  }

  #status(within: number, ...names: string[]): string[] {
    const text = readProcFile(`/proc/${this.thread}/status`, within);
    return names.map((name) => {
      const start = text.indexOf(`\n${name}:\t`);
      return start < 0
        ? fail(E.IO)
        : text.slice(start + name.length + 3, text.indexOf("\n", start + 1));
    });
  }

  #read(index: number, into: Uint8Array<ArrayBuffer>, length: number): number {
    // The id may have passed to another process, but Landlock lets the broker read only tools.
    this.#memory ??= this.own(
      trySystem("openat", AT.FDCWD, `/proc/${this.thread}/mem`, O_CLOEXEC, 0),
    );
    return Math.max(trySystem("pread64", this.#memory, into, length, this.word(index)), 0);
  }
}
