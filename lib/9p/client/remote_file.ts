import { concat, type Content, describeSize, toBytes, toText } from "../../base/bytes.ts";
import { ignore } from "../../base/errors.ts";
import { NinepError } from "../errors.ts";
import { IO_HEADER, type Stat } from "../messages.ts";
import type { Channel } from "./channel.ts";

const DEFAULT_READ_LIMIT = 256 << 20;

export interface CallOptions {
  signal?: AbortSignal;
}

export interface ReadAllOptions extends CallOptions {
  /** Reading fails past this many bytes; 256 MiB unless given. */
  limit?: number;
}

/**
 * A fid on a server. Each method sends its first request before it returns, so calls made together
 * share one round trip and are carried out in order. They may be made before `ready` resolves.
 */
export class RemoteFile {
  #closing: Promise<void> | undefined;

  /** `ready` resolves when the fid is walked and open. Its failure is that of every later call. */
  constructor(
    private readonly channel: Channel,
    readonly fid: number,
    readonly ready: Promise<unknown>,
    private readonly onFreed: () => void,
  ) {
    ready.catch(ignore);
  }

  /** The most bytes that one Tread or Twrite carries. */
  get iounit(): number {
    return this.channel.wire.maxFrame - IO_HEADER;
  }

  /** Sends one Tread. An empty result means EOF. */
  async read(
    offset: number,
    { count = this.iounit, signal }: CallOptions & { count?: number } = {},
  ): Promise<Uint8Array> {
    const request = { offset: BigInt(offset), count: Math.min(count, this.iounit) };
    const reply = await this.#use((fid) =>
      this.channel.call({ type: "Tread", fid, ...request }, signal)
    );
    return reply.data;
  }

  /** Yields each read from `offset` until EOF. */
  async *chunks(offset = 0, options: CallOptions = {}): AsyncGenerator<Uint8Array> {
    for (let data; (data = await this.read(offset, options)).length > 0; offset += data.length) {
      yield data;
    }
  }

  async readAll({ limit = DEFAULT_READ_LIMIT, signal }: ReadAllOptions = {}): Promise<Uint8Array> {
    const parts: Uint8Array[] = [];
    let size = 0;
    for (let data; (data = await this.read(size, { signal })).length > 0;) {
      size += data.length;
      if (size > limit) throw new RangeError(`the file is larger than ${describeSize(limit)}`);
      parts.push(data);
    }
    return concat(parts);
  }

  async readText(options?: ReadAllOptions): Promise<string> {
    return toText(await this.readAll(options));
  }

  /** Writes all of `content`, in as many pipelined messages as it needs. */
  async write(
    content: Content,
    { offset = 0, signal }: CallOptions & { offset?: number } = {},
  ): Promise<void> {
    const bytes = toBytes(content);
    const writePart = async (fid: number, at: number) => {
      const data = bytes.subarray(at, at + this.iounit);
      const request = { type: "Twrite", fid, offset: BigInt(offset + at), data } as const;
      const { count } = await this.channel.call(request, signal);
      if (count < data.length) {
        throw new NinepError(`only ${count} of ${data.length} bytes written`);
      }
    };
    const length = Math.ceil(bytes.length / this.iounit);
    await this.#use((fid) =>
      Promise.all(Array.from({ length }, (_, part) => writePart(fid, part * this.iounit)))
    );
  }

  async stat({ signal }: CallOptions = {}): Promise<Stat> {
    return (await this.#use((fid) => this.channel.call({ type: "Tstat", fid }, signal))).stat;
  }

  async wstat(stat: Stat, { signal }: CallOptions = {}): Promise<void> {
    await this.#use((fid) => this.channel.call({ type: "Twstat", fid, stat }, signal));
  }

  /** Rejects if the server refuses what was written. The fid is gone either way. */
  close(): Promise<void> {
    return this.#closing ??= this.#free("Tclunk");
  }

  /** Removes the file, and closes this fid. */
  remove(): Promise<void> {
    const removal = this.#free("Tremove");
    this.#closing ??= removal;
    return removal;
  }

  /** Closes without waiting for the reply. Use `close` when its result matters. */
  [Symbol.dispose](): void {
    this.close().catch(ignore);
  }

  async #free(type: "Tclunk" | "Tremove"): Promise<void> {
    await this.#use((fid) => this.channel.call({ type, fid }).finally(this.onFreed));
  }

  async #use<Result>(send: (fid: number) => Promise<Result>): Promise<Result> {
    // After a close, the fid's number may belong to another file.
    if (this.#closing) throw new Error("this 9P file is closed");
    const result = send(this.fid);
    result.catch(ignore);
    await this.ready;
    return result;
  }
}
