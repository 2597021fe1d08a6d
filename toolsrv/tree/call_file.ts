import type { OpenFile, Opening } from "../../lib/9p/node.ts";
import { NO_BYTES } from "../../lib/base/bytes.ts";
import type { Frame } from "../../lib/base/frames.ts";
import { unlessAborted } from "../../lib/base/waiting.ts";
import { callDecoder, encodeCall, type WithBody } from "../../lib/protocol/operations.ts";
import { errorToWire } from "../../lib/protocol/wire_error.ts";

/** One open `call` file: writes are assembled into a request, and reads wait for its answer. */
export class CallFile implements OpenFile {
  #request = callDecoder();
  #answer?: Promise<Uint8Array>;
  #answering = false;
  readonly #closed = new AbortController();

  constructor(
    private readonly opening: Opening,
    private readonly answer: (request: Frame, signal: AbortSignal) => Promise<WithBody<unknown>>,
    private readonly onRelease: () => void,
  ) {}

  write(offset: number, data: Uint8Array): void {
    if (this.#answering) throw new Error("a call is under way on this fid; open another");
    this.#answer = undefined;
    const decoder = offset === 0 ? callDecoder() : this.#request;
    // Reset now, so that the next write starts a new request if this one fails or completes it.
    this.#request = callDecoder();
    this.opening.hold(0);
    if (offset !== decoder.received) throw new Error("write a request in order, from offset 0");
    const request = decoder.pushSingle(data);
    if (request) return this.#begin(request);
    this.opening.hold(decoder.length);
    this.#request = decoder;
  }

  async read(offset: number, count: number, signal: AbortSignal): Promise<Uint8Array> {
    const pending = this.#answer;
    if (!pending) return NO_BYTES;
    const answer = await unlessAborted(pending, signal);
    // Free the answer once it is read, so that an idle fid does not keep megabytes.
    if (offset + count >= answer.length && this.#answer === pending) this.#answer = undefined;
    return answer.subarray(offset, offset + count);
  }

  release(): void {
    this.#closed.abort();
    this.onRelease();
  }

  #begin(request: Frame): void {
    this.#answering = true;
    this.#answer = this.answer(request, this.#closed.signal)
      .then(({ result, body }) => encodeCall({ result }, body))
      .catch((error) => encodeCall({ error: errorToWire(error) }))
      .finally(() => this.#answering = false);
  }
}
