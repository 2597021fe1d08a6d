import { EAGAIN, EINTR, errno, libc } from "../../../host/ffi/libc.ts";
import { currentOs } from "../../../host/processes/os.ts";
import type { TerminalSize } from "../../../protocol/streams/process.ts";
import { CHUNK_BYTES, MIN_FRAME_COST, WINDOW_BYTES } from "../../../protocol/streams/window.ts";
import { send } from "../stdio.ts";
import { Backlog } from "./backlog.ts";
import type { Poller } from "./poller.ts";

const DEFAULT_PIPE_BYTES = 64 * 1024;
const scratch = new Uint8Array(CHUNK_BYTES);

type OutputName = "stdout" | "stderr";

const wouldBlock = (): boolean => errno() === EAGAIN || errno() === EINTR;

/** The special handling for a terminal or a socket, where one descriptor is input and output. */
export interface Device {
  /** Called instead of closing the descriptor. */
  release?(fd: number): void;
  /** A socket has no process: the end of its output counts as its exit. */
  readonly isSocket?: true;
  endInput?(fd: number): void;
  resize?(size: TerminalSize): void;
}

/** Relays one process's descriptors over the link, within the credit that toolsrv has given. */
export class Stream {
  readonly #outputs = new Map<number, OutputName>();
  readonly #grown = new Set<number>();
  #credit = WINDOW_BYTES;
  #input: number | undefined;
  readonly #backlog = new Backlog();
  #counted?: { reader: number; fed: number };
  #inputEnded = false;
  #exited = false;
  #ended = false;
  device: Device = {};

  constructor(
    private readonly id: number,
    private readonly poller: Poller,
    private readonly onEnd: () => void,
  ) {}

  relayOutput(fd: number, name: OutputName): void {
    currentOs().setNonblocking(fd);
    this.#outputs.set(fd, name);
    this.#watchOutputs();
  }

  relayInput(fd: number): void {
    currentOs().setNonblocking(fd);
    this.#input = fd;
  }

  /** Keeps the read end of the process's stdin, to count at its exit what it left unread. */
  countInput(reader: number): void {
    this.#counted = { reader, fed: 0 };
  }

  credit(bytes: number): void {
    this.#credit += bytes;
    this.#watchOutputs();
  }

  input(data: Uint8Array): void {
    // Writes to a socket may never block, so `#watchInput` would never grow the link's pipe.
    if (data.length >= DEFAULT_PIPE_BYTES && this.#input !== undefined) this.#grow(this.#input, 0);
    const taken = this.#backlog.length === 0 ? this.#write(data) : 0;
    this.#backlog.add(data.subarray(taken));
    this.#watchInput();
  }

  endInput(): void {
    this.#inputEnded = true;
    this.#feed();
  }

  /** Sends the output left in the pipes, then the exit code. Children may still write later. */
  exit(code: number): void {
    for (const fd of this.#outputs.keys()) {
      // Bounded by what a pipe can hold, since a child may keep refilling it.
      for (let sent = 0, cost = 1; cost > 0 && sent < CHUNK_BYTES; sent += cost) {
        cost = this.#pump(fd);
      }
    }
    this.#closeInput();
    this.#feed();
    this.#sendExit(code);
  }

  /** Stops relaying. A socket's peer still gets what is queued for it. */
  close(): void {
    if (this.device.isSocket) this.endInput();
    else this.#closeInput();
    for (const fd of this.#outputs.keys()) this.#closeOutput(fd);
  }

  #sendExit(code: number): void {
    this.#exited = true;
    send({ op: "exit", id: this.id, code, inputTaken: this.#inputTaken() });
    this.#endIfDone();
  }

  #inputTaken(): number | undefined {
    if (!this.#counted) return undefined;
    let { reader, fed } = this.#counted;
    currentOs().setNonblocking(reader);
    for (
      let count;
      fed > 0 && (count = libc().read(reader, scratch, BigInt(scratch.length))) > 0;
    ) {
      fed -= count;
    }
    libc().close(reader);
    return Math.max(fed, 0);
  }

  #watchOutputs(): void {
    for (const fd of this.#outputs.keys()) {
      this.poller.whenReadable(fd, this.#credit > 0 ? () => this.#pump(fd) : undefined);
    }
  }

  /** Reads once from `fd` and sends the output. Returns the credit that it used. */
  #pump(fd: number): number {
    const count = libc().read(fd, scratch, BigInt(scratch.length));
    if (count < 0 && wouldBlock()) return 0;
    if (count <= 0) {
      this.#closeOutput(fd);
      return 0;
    }
    if (count >= DEFAULT_PIPE_BYTES) this.#grow(fd, 1);
    send({ op: "output", id: this.id, stream: this.#outputs.get(fd)! }, scratch.subarray(0, count));
    const cost = Math.max(count, MIN_FRAME_COST);
    this.#credit -= cost;
    if (this.#credit <= 0) this.#watchOutputs();
    return cost;
  }

  /** Only for bulk data: large pipes count against a quota that all the user's processes share. */
  #grow(fd: number, linkFd: number): void {
    if (this.#grown.has(fd)) return;
    this.#grown.add(fd);
    currentOs().growPipe(fd, CHUNK_BYTES);
    currentOs().growPipe(linkFd, CHUNK_BYTES);
  }

  #feed(): void {
    this.#backlog.drop(this.#write(this.#backlog.bytes));
    this.#watchInput();
  }

  /** Returns the bytes consumed. Once the input is closed, dropped data counts as consumed. */
  #write(data: Uint8Array): number {
    const fd = this.#input;
    if (data.length === 0) return 0;
    let bytes = data.length;
    if (fd !== undefined) {
      const count = libc().write(fd, data as Uint8Array<ArrayBuffer>, BigInt(data.length));
      if (count < 0 && wouldBlock()) return 0;
      if (count < 0) this.#closeInput();
      else bytes = count;
      if (count > 0 && this.#counted) this.#counted.fed += count;
    }
    if (!this.#ended) send({ op: "credit", id: this.id, bytes });
    return bytes;
  }

  #watchInput(): void {
    const fd = this.#input;
    if (fd === undefined) return;
    if (this.#backlog.length > 0) {
      this.#grow(fd, 0);
      this.poller.whenWritable(fd, () => this.#feed());
    } else if (this.#inputEnded) this.#closeInput();
    else this.poller.whenWritable(fd, undefined);
  }

  #closeInput(): void {
    const fd = this.#input;
    if (fd === undefined) return;
    this.poller.whenWritable(fd, undefined);
    this.#input = undefined;
    this.device.endInput?.(fd);
    this.#release(fd);
    this.#endIfDone();
  }

  #closeOutput(fd: number): void {
    this.poller.whenReadable(fd, undefined);
    this.#outputs.delete(fd);
    this.#release(fd);
    if (this.device.isSocket) this.#sendExit(0);
    else this.#endIfDone();
  }

  #release(fd: number): void {
    if (this.#outputs.has(fd) || this.#input === fd) return;
    if (this.device.release) this.device.release(fd);
    else libc().close(fd);
  }

  #endIfDone(): void {
    if (this.#ended || !this.#exited || this.#outputs.size > 0 || this.#input !== undefined) return;
    this.#ended = true;
    send({ op: "end", id: this.id });
    this.onEnd();
  }
}
