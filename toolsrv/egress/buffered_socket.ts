import { Buffer } from "node:buffer";
import { attempt } from "../../lib/base/errors.ts";
import { type Socket, writeAll } from "../../lib/base/sockets.ts";
import { ProxyError } from "./proxy_types.ts";

const READ_BYTES = 4096;
const COPY_BYTES = 256 * 1024;
const LINGER_MS = 2000;

/** A connection that can be read by lines and counts, and loses nothing that came early. */
export class BufferedSocket implements Socket {
  #early: Buffer = Buffer.alloc(0);

  constructor(private readonly connection: Socket) {}

  read(buffer: Uint8Array): Promise<number | null> {
    if (this.#early.length === 0) return this.connection.read(buffer);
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

  /** Text goes as Latin-1, which is how `line` reads it, so every byte survives. */
  send(data: string | readonly number[]): Promise<void> {
    const bytes = typeof data === "string" ? Buffer.from(data, "latin1") : Uint8Array.from(data);
    return writeAll(this, bytes);
  }

  async peek(): Promise<number> {
    while (this.#early.length === 0) await this.#fill();
    return this.#early[0]!;
  }

  async take(count: number): Promise<Buffer> {
    while (this.#early.length < count) await this.#fill();
    return this.#shift(count);
  }

  async byte(): Promise<number> {
    return (await this.take(1))[0]!;
  }

  /** The next line, of at most `limit` bytes, without its end. */
  async line(limit: number): Promise<string> {
    for (;;) {
      const end = this.#early.indexOf(0x0a);
      if ((end < 0 ? this.#early.length : end) > limit) {
        throw new ProxyError(431, "the head is too long");
      }
      if (end >= 0) return this.#shift(end + 1).toString("latin1").replace(/\r?\n$/, "");
      await this.#fill();
    }
  }

  async copyTo(to: Socket, count: number): Promise<void> {
    const buffer = new Uint8Array(Math.min(count, COPY_BYTES));
    for (let left = count; left > 0;) {
      const length = await this.#readSome(buffer.subarray(0, left));
      await writeAll(to, buffer.subarray(0, length));
      left -= length;
    }
  }

  async discardRest(): Promise<void> {
    const buffer = new Uint8Array(READ_BYTES);
    while (await this.read(buffer) !== null);
  }

  /** Closing with input unread would reset the connection, and could lose the last words. */
  async linger(reading: Promise<void> = this.discardRest()): Promise<void> {
    const timer = setTimeout(() => attempt(() => this.close()), LINGER_MS);
    await Promise.allSettled([this.closeWrite(), reading]);
    clearTimeout(timer);
  }

  #shift(count: number): Buffer {
    const piece = this.#early.subarray(0, count);
    this.#early = this.#early.subarray(count);
    return piece;
  }

  async #readSome(buffer: Uint8Array, from: Socket = this): Promise<number> {
    const count = await from.read(buffer);
    if (count === null) throw new Error("the connection ended early");
    return count;
  }

  async #fill(): Promise<void> {
    const buffer = new Uint8Array(READ_BYTES);
    const count = await this.#readSome(buffer, this.connection);
    this.#early = Buffer.concat([this.#early, buffer.subarray(0, count)]);
  }
}
