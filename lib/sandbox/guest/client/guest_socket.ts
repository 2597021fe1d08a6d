import type { Socket } from "../../../base/sockets.ts";
import type { OutputSink } from "../../../protocol/streams/process.ts";
import type { RemoteProcess } from "../../../protocol/streams/remote_process.ts";

/** A TCP connection inside a sandbox, relayed by its guest. */
export class GuestSocket implements Socket {
  readonly #stream: RemoteProcess;
  #arrived: { data: Uint8Array; taken(): void } | undefined;
  #wake: (() => void) | undefined;
  #atEnd = false;
  #closed = false;

  constructor(open: (sink: OutputSink) => RemoteProcess) {
    this.#stream = open((data) => {
      if (this.#closed || data.length === 0) return;
      return new Promise((taken) => {
        this.#arrived = { data, taken };
        this.#wake?.();
      });
    });
    this.#stream.exited.catch(() => {}).then(() => {
      this.#atEnd = true;
      this.#wake?.();
    });
  }

  async read(buffer: Uint8Array): Promise<number | null> {
    while (!this.#arrived) {
      if (this.#closed) throw new Deno.errors.BadResource("the connection is closed");
      if (this.#atEnd) return null;
      await new Promise<void>((resolve) => this.#wake = resolve);
    }
    const { data, taken } = this.#arrived;
    const piece = data.subarray(0, buffer.length);
    buffer.set(piece);
    if (piece.length < data.length) this.#arrived.data = data.subarray(piece.length);
    else {
      this.#arrived = undefined;
      taken();
    }
    return piece.length;
  }

  async write(data: Uint8Array): Promise<number> {
    if (this.#closed || this.#stream.ended) throw new Deno.errors.BrokenPipe("its peer has gone");
    await this.#stream.write(data);
    return data.length;
  }

  closeWrite(): Promise<void> {
    this.#stream.endInput();
    return Promise.resolve();
  }

  /** Data that was already written is still delivered. */
  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#arrived?.taken();
    this.#arrived = undefined;
    this.#wake?.();
    this.#stream.request({ op: "close" });
  }
}
