/** The guest link's framing: two little-endian u32 lengths, a JSON header, and a binary body. */
import { MAX_FILE_BYTES } from "../contract.ts";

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

/** Turns chunks, split anywhere, into frames. Throws on anything that is not one. */
export class FrameDecoder {
  #part: Uint8Array = new Uint8Array(PREFIX_BYTES);
  #filled = 0;
  /** Undefined while the prefix is being read. */
  #headerBytes: number | undefined;

  constructor(private readonly allocate = (length: number): Uint8Array => new Uint8Array(length)) {}

  /** The bytes to fill next, for a reader that must not read past a frame. */
  get wanted(): Uint8Array {
    return this.#part.subarray(this.#filled);
  }

  /** Notes that `count` bytes of `wanted` were filled, and returns the frame that they complete. */
  advance(count: number): Frame | undefined {
    this.#filled += count;
    if (this.#filled < this.#part.length) return undefined;
    const part = this.#part;
    const headerBytes = this.#headerBytes;
    this.#filled = 0;
    if (headerBytes === undefined) {
      const view = new DataView(part.buffer);
      this.#headerBytes = view.getUint32(0, true);
      checkLengths(this.#headerBytes, view.getUint32(4, true));
      this.#part = this.allocate(this.#headerBytes + view.getUint32(4, true));
      return undefined;
    }
    this.#headerBytes = undefined;
    this.#part = new Uint8Array(PREFIX_BYTES);
    const header: unknown = JSON.parse(decoder.decode(part.subarray(0, headerBytes)));
    return { header, body: part.subarray(headerBytes) };
  }

  *push(chunk: Uint8Array): Generator<Frame> {
    for (let offset = 0; offset < chunk.length;) {
      const { wanted } = this;
      const piece = chunk.subarray(offset, offset + wanted.length);
      wanted.set(piece);
      offset += piece.length;
      const frame = this.advance(piece.length);
      if (frame) yield frame;
    }
  }
}
