/**
 * The framing of calls to toolsrv, of stream files and of the guest link: two little-endian u32
 * lengths, a JSON header, and a binary body for the bytes that JSON would bloat.
 */
import { concat, describeSize, NO_BYTES, toBytes, toText } from "./bytes.ts";
import { attempt } from "./errors.ts";

export const PREFIX_BYTES = 8;
export const MAX_BODY_BYTES = 16 * 1024 * 1024;
/** The default limit on a header. Calls to toolsrv carry a whole policy, and set a higher one. */
const MAX_HEADER_BYTES = 4 * 1024 * 1024;

export interface Frame {
  readonly header: unknown;
  readonly body: Uint8Array;
}

function checkLengths(headerBytes: number, bodyBytes: number, maxHeaderBytes: number): void {
  if (headerBytes <= maxHeaderBytes && bodyBytes <= MAX_BODY_BYTES) return;
  throw new Error(
    `a frame carries at most ${describeSize(maxHeaderBytes)} of header and ` +
      `${describeSize(MAX_BODY_BYTES)} of body, not ${headerBytes} and ${bodyBytes} bytes`,
  );
}

/** Encodes the prefix and header only, so that a large body can be sent without a copy. */
export function encodeHead(
  header: object,
  bodyBytes: number,
  maxHeaderBytes = MAX_HEADER_BYTES,
): Uint8Array<ArrayBuffer> {
  const json = toBytes(JSON.stringify(header));
  checkLengths(json.length, bodyBytes, maxHeaderBytes);
  const head = new Uint8Array(PREFIX_BYTES + json.length);
  const view = new DataView(head.buffer);
  view.setUint32(0, json.length, true);
  view.setUint32(4, bodyBytes, true);
  head.set(json, PREFIX_BYTES);
  return head;
}

export function encodeFrame(header: object, body = NO_BYTES, maxHeaderBytes?: number): Uint8Array {
  return concat([encodeHead(header, body.length, maxHeaderBytes), body]);
}

export function decodePrefix(
  prefix: Uint8Array,
  maxHeaderBytes = MAX_HEADER_BYTES,
): { headerBytes: number; bodyBytes: number } {
  const view = new DataView(prefix.buffer, prefix.byteOffset);
  const [headerBytes, bodyBytes] = [view.getUint32(0, true), view.getUint32(4, true)];
  if (headerBytes === 0) throw new Error("the frame has no header");
  checkLengths(headerBytes, bodyBytes, maxHeaderBytes);
  return { headerBytes, bodyBytes };
}

export function decodeHeader(json: Uint8Array): unknown {
  const header: unknown = attempt(() => JSON.parse(toText(json)));
  if (header === undefined) throw new Error("the frame's header is not JSON");
  return header;
}

/** Turns chunks, split anywhere, into frames. Throws on bytes that are not a frame. */
export class FrameDecoder {
  readonly #prefix = new Uint8Array(PREFIX_BYTES);
  #part: Uint8Array = this.#prefix;
  #filled = 0;
  #headerBytes = 0;

  constructor(
    private readonly options: {
      readonly maxHeaderBytes?: number;
      allocate?(length: number): Uint8Array;
    } = {},
  ) {}

  /** The bytes received so far of the incomplete frame. */
  get received(): number {
    return this.#filled + (this.#part === this.#prefix ? 0 : PREFIX_BYTES);
  }

  /** The total length of the incomplete frame, or 0 until its prefix has arrived. */
  get length(): number {
    return this.#part === this.#prefix ? 0 : PREFIX_BYTES + this.#part.length;
  }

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
        const { headerBytes, bodyBytes } = decodePrefix(part, this.options.maxHeaderBytes);
        const length = headerBytes + bodyBytes;
        this.#headerBytes = headerBytes;
        this.#part = this.options.allocate?.(length) ?? new Uint8Array(length);
        continue;
      }
      this.#part = this.#prefix;
      const header = decodeHeader(part.subarray(0, this.#headerBytes));
      yield { header, body: part.subarray(this.#headerBytes) };
    }
  }

  /** Like `push`, for input that holds exactly one frame. Returns the frame once it is complete. */
  pushSingle(chunk: Uint8Array): Frame | undefined {
    const [frame, extra] = this.push(chunk);
    if (extra || (frame && this.received > 0)) throw new Error("bytes follow the end of the frame");
    return frame;
  }
}
