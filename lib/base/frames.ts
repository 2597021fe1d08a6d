/** The guest link's framing: two little-endian u32 lengths, a JSON header, and a binary body. */
import { MAX_FILE_BYTES } from "../sandbox/contract/sandbox.ts";

export const PREFIX_BYTES = 8;
const MAX_HEADER_BYTES = 4 * 1024 * 1024;

export interface Frame {
  readonly header: unknown;
  readonly body: Uint8Array;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** All of a frame that comes before its body. */
export function encodeHead(header: object, bodyBytes: number): Uint8Array<ArrayBuffer> {
  const json = encoder.encode(JSON.stringify(header));
  checkLengths(json.length, bodyBytes);
  const head = new Uint8Array(PREFIX_BYTES + json.length);
  const view = new DataView(head.buffer);
  view.setUint32(0, json.length, true);
  view.setUint32(4, bodyBytes, true);
  head.set(json, PREFIX_BYTES);
  return head;
}

function checkLengths(headerBytes: number, bodyBytes: number): void {
  if (headerBytes === 0 || headerBytes > MAX_HEADER_BYTES || bodyBytes > MAX_FILE_BYTES) {
    throw new Error(`a frame of ${headerBytes} + ${bodyBytes} bytes is out of bounds`);
  }
}

export function decodePrefix(prefix: Uint8Array): { headerBytes: number; bodyBytes: number } {
  const view = new DataView(prefix.buffer, prefix.byteOffset);
  const [headerBytes, bodyBytes] = [view.getUint32(0, true), view.getUint32(4, true)];
  checkLengths(headerBytes, bodyBytes);
  return { headerBytes, bodyBytes };
}

export const decodeHeader = (json: Uint8Array): unknown => JSON.parse(decoder.decode(json));

/** Turns chunks, split anywhere, into frames. Throws on anything that is not one. */
export class FrameDecoder {
  readonly #prefix = new Uint8Array(PREFIX_BYTES);
  #part: Uint8Array = this.#prefix;
  #filled = 0;
  #headerBytes = 0;

  constructor(private readonly allocate = (length: number): Uint8Array => new Uint8Array(length)) {}

  *push(chunk: Uint8Array): Generator<Frame> {
    for (let offset = 0; offset < chunk.length;) {
      const part = this.#part;
      const piece = chunk.subarray(offset, offset + part.length - this.#filled);
      part.set(piece, this.#filled);
      offset += piece.length;
      this.#filled += piece.length;
      if (this.#filled < part.length) return;
      this.#filled = 0;
      if (part === this.#prefix) {
        const { headerBytes, bodyBytes } = decodePrefix(part);
        this.#headerBytes = headerBytes;
        this.#part = this.allocate(headerBytes + bodyBytes);
        continue;
      }
      this.#part = this.#prefix;
      const header = decodeHeader(part.subarray(0, this.#headerBytes));
      yield { header, body: part.subarray(this.#headerBytes) };
    }
  }
}
