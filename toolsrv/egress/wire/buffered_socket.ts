import { Buffer } from "node:buffer";
import { attempt, ignore } from "../../../lib/base/errors.ts";
import { type Socket, writeAll } from "../../../lib/base/sockets.ts";
import { ProxyError } from "./proxy_types.ts";

const READ_BYTES = 4096;
const COPY_BYTES = 256 * 1024;
const LINGER_MS = 2000;
const ENDED_EARLY = "the connection ended early";

/** A socket that can be read by line or by count. Bytes read ahead are kept for later reads. */
export class BufferedSocket implements Socket {
  #unread: Buffer = Buffer.alloc(0);
  /** Set while a read ahead is under way. A `peek` that lost a race leaves one. */
  #filling: Promise<void> | undefined;

  constructor(private readonly connection: Socket) {}

  read(buffer: Uint8Array): Promise<number | null> {
    if (this.#filling) return this.#filling.catch(ignore).then(() => this.read(buffer));
    if (this.#unread.length === 0) return this.connection.read(buffer);
    const piece = this.#shift(buffer.length);
    buffer.set(piece);
    return Promise.resolve(piece.length);
  }

  write(data: Uint8Array): Promise<number> {
    return this.connection.write(data);
  }

  closeWrite(): Promise<void> {
    return this.connection.closeWrite();
  }

  close(): void {
    this.connection.close();
  }

  /** Sends text as Latin-1, which is how `line` decodes it, so every byte is preserved. */
  send(data: string | readonly number[]): Promise<void> {
    const bytes = typeof data === "string" ? Buffer.from(data, "latin1") : Uint8Array.from(data);
    return writeAll(this, bytes);
  }

  async peek(): Promise<number> {
    while (this.#unread.length === 0) await this.#fill();
    return this.#unread[0]!;
  }

  async take(count: number): Promise<Buffer> {
    while (this.#unread.length < count) await this.#fill();
    return this.#shift(count);
  }

  async byte(): Promise<number> {
    return (await this.take(1))[0]!;
  }

  /** Reads a line of at most `limit` bytes, and returns it without its line ending. */
  async line(limit: number): Promise<string> {
    for (;;) {
      const end = this.#unread.indexOf(0x0a);
      if ((end < 0 ? this.#unread.length : end) > limit) {
        throw new ProxyError(431, "the head is too long");
      }
      if (end >= 0) return this.#shift(end + 1).toString("latin1").replace(/\r?\n$/, "");
      await this.#fill();
    }
  }

  /** Yields the next `count` bytes, or with Infinity all until EOF. A piece may be kept. */
  async *pieces(count: number): AsyncGenerator<Uint8Array> {
    const buffer = new Uint8Array(Math.min(count, COPY_BYTES));
    for (let left = count; left > 0;) {
      const reading = this.read(buffer.subarray(0, Math.min(left, COPY_BYTES)));
      // Many servers end TLS without saying so, which reads as an error.
      const length = await (count === Infinity ? reading.catch(() => null) : reading);
      if (length === null && count === Infinity) return;
      if (length === null) throw new Error(ENDED_EARLY);
      yield buffer.slice(0, length);
      left -= length;
    }
  }

  async discardRest(): Promise<void> {
    const buffer = new Uint8Array(READ_BYTES);
    while (await this.read(buffer) !== null);
  }

  /** Half-closes and drains. Closing with input unread would reset, and could lose the reply. */
  async linger(reading: Promise<void> = this.discardRest()): Promise<void> {
    const timer = setTimeout(() => attempt(() => this.close()), LINGER_MS);
    await Promise.allSettled([this.closeWrite(), reading]);
    clearTimeout(timer);
  }

  #shift(count: number): Buffer {
    const piece = this.#unread.subarray(0, count);
    this.#unread = this.#unread.subarray(count);
    return piece;
  }

  #fill(): Promise<void> {
    if (this.#filling) return this.#filling;
    const buffer = new Uint8Array(READ_BYTES);
    return this.#filling = this.connection.read(buffer).then((count) => {
      if (count === null) throw new Error(ENDED_EARLY);
      this.#unread = Buffer.concat([this.#unread, buffer.subarray(0, count)]);
    }).finally(() => this.#filling = undefined);
  }
}
