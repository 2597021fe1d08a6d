import { NO_BYTES } from "../../lib/base/bytes.ts";
import type { OpenFile, Opening } from "../../lib/9p/node.ts";
import { encodeMessage, type Message, MessageAssembler } from "../../lib/toolclient/message.ts";
import { unlessAborted } from "../../lib/base/waiting.ts";
import { errorToWire } from "../../lib/protocol/wire_error.ts";

/** One open `call` file: writes add up to a request, and reads wait for its answer. */
export class OpenCall implements OpenFile {
  #request = new MessageAssembler();
  #answer?: Promise<Uint8Array>;
  #answering = false;
  readonly #closed = new AbortController();

  constructor(
    private readonly opening: Opening,
    private readonly answer: (request: Message, signal: AbortSignal) => Promise<Message>,
    private readonly onRelease: () => void,
  ) {}

  write(offset: number, data: Uint8Array): void {
    if (this.#answering) throw new Error("a call is under way on this fid; open another");
    this.#answer = undefined;
    const assembler = offset === 0 ? new MessageAssembler() : this.#request;
    // Unless this write succeeds and leaves the request unfinished, the next starts afresh.
    this.#request = new MessageAssembler();
    this.opening.hold(0);
    if (offset !== assembler.received) throw new Error("write a request in order, from offset 0");
    const request = assembler.add(data);
    if (request) return this.#begin(request);
    this.opening.hold(assembler.received);
    this.#request = assembler;
  }

  async read(offset: number, count: number, signal: AbortSignal): Promise<Uint8Array> {
    const pending = this.#answer;
    if (!pending) return NO_BYTES;
    const answer = await unlessAborted(pending, signal);
    // A fid that waits for its next call must not keep megabytes.
    if (offset + count >= answer.length && this.#answer === pending) this.#answer = undefined;
    return answer.subarray(offset, offset + count);
  }

  release(): void {
    this.#closed.abort();
    this.onRelease();
  }

  #begin(request: Message): void {
    this.#answering = true;
    this.#answer = this.answer(request, this.#closed.signal)
      .then(encodeMessage)
      .catch((error) => encodeMessage({ header: { error: errorToWire(error) }, body: NO_BYTES }))
      .finally(() => this.#answering = false);
  }
}
