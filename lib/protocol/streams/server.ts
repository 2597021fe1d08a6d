import type { OpenFile } from "../../9p/node.ts";
import { concat, NO_BYTES } from "../../base/bytes.ts";
import { ignore } from "../../base/errors.ts";
import { encodeFrame, FrameDecoder } from "../../base/frames.ts";
import { parseOrThrow } from "../../base/schemas.ts";
import { unlessAborted } from "../../base/waiting.ts";
import { errorToWire } from "../wire_error.ts";
import { type StreamEvent, type StreamRequest, streamRequestSchema } from "./messages.ts";
import type { OutputSink, Terminal, ToolProcess } from "./process.ts";
import { MIN_FRAME_COST, WINDOW_BYTES } from "./window.ts";

/** The limit on buffered bytes in each direction, for a client that ignores credit. */
const MAX_BACKLOG_BYTES = 4 * WINDOW_BYTES;

type Process = ToolProcess | Terminal;

/** Starts the process that `args` describe. `closed` aborts when the stream ends. */
export type StartStream = (
  args: unknown,
  sink: OutputSink,
  closed: AbortSignal,
) => Promise<Process>;

/**
 * One open stream file, and its process. Credit limits what each side sends, so a write never
 * blocks, and a signal is never queued behind input.
 */
export class ServedStream implements OpenFile {
  readonly #decoder = new FrameDecoder();
  readonly #closed = new AbortController();
  readonly #unread: Uint8Array[] = [];
  #unreadBytes = 0;
  #untakenBytes = 0;
  #credit = WINDOW_BYTES;
  #changed = Promise.withResolvers<void>();
  #process?: Promise<Process>;

  constructor(private readonly start: StartStream) {}

  get #ended(): boolean {
    return this.#closed.signal.aborted;
  }

  write(_offset: number, data: Uint8Array): void {
    try {
      for (const { header, body } of this.#decoder.push(data)) {
        if (!this.#ended) {
          this.#handle(parseOrThrow(streamRequestSchema, header, "the frame"), body);
        }
      }
    } catch (error) {
      this.#fail(error);
      throw error;
    }
  }

  async read(_offset: number, count: number, signal: AbortSignal): Promise<Uint8Array> {
    while (this.#unreadBytes === 0) {
      if (!this.#process || this.#ended) return NO_BYTES;
      await unlessAborted(this.#changed.promise, signal);
    }
    const parts: Uint8Array[] = [];
    for (let room = count, next; room > 0 && (next = this.#unread.shift());) {
      if (next.length > room) this.#unread.unshift(next.subarray(room));
      parts.push(next.subarray(0, room));
      room -= next.length;
    }
    const data = parts.length === 1 ? parts[0]! : concat(parts);
    this.#unreadBytes -= data.length;
    this.#wake();
    return data;
  }

  /** Hangs a terminal up, and kills a piped process. */
  release(): void {
    if (this.#ended) return;
    this.#process?.then((process) => "close" in process ? process.close() : process.killTree())
      .catch(ignore);
    this.#finish();
  }

  #handle(request: StreamRequest, body: Uint8Array): void {
    if (request.op === "open") {
      if (this.#process) throw new Error("this stream is open already; open the file again");
      const sink: OutputSink = (data, stream) => this.#output(data, stream);
      this.#process = Promise.try(() => this.start(request.args, sink, this.#closed.signal));
      this.#follow(this.#process).catch((error) => this.#fail(error));
    } else if (!this.#process) throw new Error("a stream's first frame must be open");
    else if (request.op === "credit") {
      this.#credit += request.bytes;
      this.#wake();
    } else {
      if (request.op === "input" && (this.#untakenBytes += body.length) > MAX_BACKLOG_BYTES) {
        throw new Error("too much input is on its way; wait for credit");
      }
      this.#process.then((process) => this.#forward(process, request, body))
        .catch((error) => this.#fail(error));
    }
  }

  async #forward(process: Process, request: StreamRequest, body: Uint8Array): Promise<void> {
    if (request.op === "input") {
      await process.write(body);
      this.#untakenBytes -= body.length;
      this.#send({ op: "credit", bytes: body.length });
    } else if (request.op === "endInput") process.endInput();
    else if (request.op === "signal") process.signal(request.signal);
    else if (request.op === "killTree") {
      await process.killTree();
      this.#send({ op: "killed" });
    } else if (!("close" in process)) throw new Error(`only a terminal takes ${request.op}`);
    else if (request.op === "resize") process.resize(request.size);
    else process.close();
  }

  async #follow(starting: Promise<Process>): Promise<void> {
    const process = await starting;
    this.#send({ op: "opened", recording: "close" in process ? process.recording : undefined });
    this.#send({ op: "exit", code: await process.exited, inputTaken: process.inputTaken() });
    await process.outputEnded;
    this.#send({ op: "end" });
    this.#finish();
  }

  async #output(data: Uint8Array, stream: "stdout" | "stderr"): Promise<void> {
    this.#send({ op: "output", stream }, data);
    this.#credit -= Math.max(data.length, MIN_FRAME_COST);
    while (!this.#ended && (this.#credit <= 0 || this.#unreadBytes > WINDOW_BYTES)) {
      await this.#changed.promise;
    }
  }

  #send(event: StreamEvent, body?: Uint8Array): void {
    if (this.#ended) return;
    const frame = encodeFrame(event, body);
    this.#unread.push(frame);
    this.#unreadBytes += frame.length;
    if (this.#unreadBytes > MAX_BACKLOG_BYTES) this.release();
    this.#wake();
  }

  #fail(error: unknown): void {
    this.#send({ op: "failed", error: errorToWire(error) });
    this.release();
  }

  #finish(): void {
    this.#closed.abort();
    this.#wake();
  }

  #wake(): void {
    this.#changed.resolve();
    this.#changed = Promise.withResolvers();
  }
}
