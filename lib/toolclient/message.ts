import { concat, toBytes, toText } from "../base/bytes.ts";
import { MAX_FILE_BYTES } from "../sandbox/contract/sandbox.ts";

/** A request or an answer of toolsrv's `call` file: JSON, and bytes that JSON would bloat. */
export interface Message {
  readonly header: unknown;
  readonly body: Uint8Array;
}

/** The lengths of header and body, four little-endian bytes each. */
const PREFIX_BYTES = 8;
const MAX_HEADER_BYTES = 16 * 1024 * 1024;
const MAX_BODY_BYTES = MAX_FILE_BYTES;

function checkedLength(headerBytes: number, bodyBytes: number): number {
  if (headerBytes > MAX_HEADER_BYTES || bodyBytes > MAX_BODY_BYTES) {
    throw new Error(
      `a call to toolsrv carries at most 16 MiB of header and 16 MiB of body, ` +
        `not ${headerBytes} and ${bodyBytes} bytes`,
    );
  }
  return PREFIX_BYTES + headerBytes + bodyBytes;
}

export function encodeMessage({ header, body }: Message): Uint8Array {
  const json = toBytes(JSON.stringify(header));
  const bytes = new Uint8Array(checkedLength(json.length, body.length));
  const view = new DataView(bytes.buffer);
  view.setUint32(0, json.length, true);
  view.setUint32(4, body.length, true);
  bytes.set(json, PREFIX_BYTES);
  bytes.set(body, PREFIX_BYTES + json.length);
  return bytes;
}

/** Collects one message from pieces that are split anywhere. */
export class MessageAssembler {
  #parts: Uint8Array[] = [];
  #received = 0;
  #lengths?: { header: number; whole: number };

  get received(): number {
    return this.#received;
  }

  /** The length of the whole message, once its prefix has come. */
  get length(): number | undefined {
    return this.#lengths?.whole;
  }

  /** Returns the message when `piece` completes it. Throws on one that is malformed. */
  add(piece: Uint8Array): Message | undefined {
    this.#parts.push(piece);
    this.#received += piece.length;
    if (this.#received < PREFIX_BYTES) return undefined;
    const { header, whole } = this.#lengths ??= this.#readPrefix();
    if (this.#received < whole) return undefined;
    if (this.#received > whole) throw new Error("bytes follow the end of the message");
    const bytes = this.#joined();
    const bodyStart = PREFIX_BYTES + header;
    const json = toText(bytes.subarray(PREFIX_BYTES, bodyStart));
    try {
      return { header: JSON.parse(json), body: bytes.subarray(bodyStart) };
    } catch {
      throw new Error("the message's header is not JSON");
    }
  }

  #joined(): Uint8Array {
    return this.#parts.length === 1 ? this.#parts[0]! : concat(this.#parts);
  }

  #readPrefix(): { header: number; whole: number } {
    const bytes = this.#joined();
    const view = new DataView(bytes.buffer, bytes.byteOffset);
    const header = view.getUint32(0, true);
    return { header, whole: checkedLength(header, view.getUint32(4, true)) };
  }
}
