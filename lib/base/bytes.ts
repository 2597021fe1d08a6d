const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export const NO_BYTES: Uint8Array = new Uint8Array(0);

export type Content = string | Uint8Array;

export function toBytes(content: Content): Uint8Array {
  return typeof content === "string" ? encoder.encode(content) : content;
}

export function toText(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

export function concat(parts: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function describeSize(bytes: number): string {
  return bytes >= 1 << 20 && bytes % (1 << 20) === 0
    ? `${bytes / (1 << 20)} MiB`
    : `${bytes} bytes`;
}

/** Bytes that grow by doubling, so that many small writes stay linear. */
export class ByteBuffer {
  #room = new Uint8Array(0);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  get bytes(): Uint8Array {
    return this.#room.subarray(0, this.#length);
  }

  /** A gap before `offset` reads as zeros. */
  write(data: Uint8Array, offset = this.#length): void {
    const end = offset + data.length;
    if (end > this.#room.length) {
      const larger = new Uint8Array(Math.max(end, this.#room.length * 2));
      larger.set(this.bytes);
      this.#room = larger;
    }
    this.#room.set(data, offset);
    this.#length = Math.max(this.#length, end);
  }

  /** Hands over the contents and starts afresh. */
  take(): Uint8Array {
    const { bytes } = this;
    this.#room = new Uint8Array(0);
    this.#length = 0;
    return bytes;
  }
}

export function writeAllSync(sink: { writeSync(data: Uint8Array): number }, data: Content): void {
  const bytes = toBytes(data);
  for (let done = 0; done < bytes.length;) done += sink.writeSync(bytes.subarray(done));
}

/** In hex. It uses Web Crypto, because loading node:crypto costs a short command milliseconds. */
export async function sha256(content: Content): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", toBytes(content) as BufferSource);
  return new Uint8Array(digest).toHex();
}
