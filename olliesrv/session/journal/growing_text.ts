import { ByteBuffer, toBytes } from "../../../lib/base/bytes.ts";

/** Append-only text that is read by byte offset. */
export class GrowingText {
  readonly #buffer = new ByteBuffer();

  get length(): number {
    return this.#buffer.length;
  }

  append(text: string): void {
    this.#buffer.write(toBytes(text));
  }

  read(offset: number, count: number): Uint8Array {
    return this.#buffer.bytes.subarray(offset, offset + count);
  }
}
