import { toBytes } from "../base/bytes.ts";
import { ProtocolError } from "./errors.ts";
import {
  type FieldTypes,
  LAYOUTS,
  type MessageType,
  type NinepMessage,
  type Stat,
} from "./messages.ts";

/** size[4] type[1] tag[2] */
export const FRAME_HEADER = 7;

const strictText = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

class Input {
  #at = 0;
  constructor(readonly bytes: Uint8Array) {}

  get done(): boolean {
    return this.#at === this.bytes.length;
  }

  take(count: number): Uint8Array {
    const start = this.#skip(count);
    return this.bytes.subarray(start, start + count);
  }

  integer(width: number): number {
    const start = this.#skip(width);
    let value = 0;
    for (let at = start + width - 1; at >= start; at--) value = value * 256 + this.bytes[at]!;
    return value;
  }

  #skip(count: number): number {
    if (count > this.bytes.length - this.#at) throw new ProtocolError("a 9P message is cut short");
    return (this.#at += count) - count;
  }
}

class Output {
  #buffer = new Uint8Array(64);
  #at = 0;

  get bytes(): Uint8Array {
    return this.#buffer.subarray(0, this.#at);
  }

  put(bytes: Uint8Array): void {
    this.#reserve(bytes.length);
    this.#buffer.set(bytes, this.#at);
    this.#at += bytes.length;
  }

  integer(width: number, value: number): void {
    this.#reserve(width);
    this.#store(this.#at, width, value);
    this.#at += width;
  }

  /** Writes a size, then what `body` writes. `extra` is added to the size. */
  sized(width: number, body: () => void, extra = 0): void {
    const start = this.#at;
    this.integer(width, 0);
    body();
    this.#store(start, width, this.#at - start - width + extra);
  }

  #store(at: number, width: number, value: number): void {
    if (!Number.isInteger(value) || value < 0 || value >= 256 ** width) {
      throw new RangeError(`${value} does not fit a 9P field of ${width} bytes`);
    }
    for (let byte = 0; byte < width; byte++) this.#buffer[at + byte] = value >>> (8 * byte);
  }

  #reserve(count: number): void {
    if (this.#at + count <= this.#buffer.length) return;
    const larger = new Uint8Array(Math.max(this.#at + count, this.#buffer.length * 2));
    larger.set(this.bytes);
    this.#buffer = larger;
  }
}

interface Field<Value> {
  read(input: Input): Value;
  write(output: Output, value: Value): void;
}

function integer(width: number): Field<number> {
  return { read: (input) => input.integer(width), write: (out, n) => out.integer(width, n) };
}

function list<Item>(item: Field<Item>): Field<Item[]> {
  return {
    read: (input) => Array.from({ length: input.integer(2) }, () => item.read(input)),
    write(output, items) {
      output.integer(2, items.length);
      for (const each of items) item.write(output, each);
    },
  };
}

function record<Value>(fields: { [Name in keyof Value]: Field<Value[Name]> }): Field<Value> {
  const names = Object.keys(fields) as (keyof Value)[];
  return {
    read(input) {
      const value = {} as Value;
      for (const name of names) value[name] = fields[name].read(input);
      return value;
    },
    write(output, value) {
      for (const name of names) fields[name].write(output, value[name]);
    },
  };
}

function sized<Value>(inner: Field<Value>): Field<Value> {
  return {
    read: (input) => readWhole(inner, new Input(input.take(input.integer(2)))),
    write: (output, value) => output.sized(2, () => inner.write(output, value)),
  };
}

function readWhole<Value>(field: Field<Value>, input: Input): Value {
  const value = field.read(input);
  if (!input.done) throw new ProtocolError("a 9P message has bytes past its last field");
  return value;
}

const [u8, u16, u32] = [integer(1), integer(2), integer(4)];

const u64: Field<bigint> = {
  read: (input) => BigInt(input.integer(4)) | BigInt(input.integer(4)) << 32n,
  write(output, value) {
    output.integer(4, Number(value & 0xffffffffn));
    output.integer(4, Number(value >> 32n));
  },
};

const string: Field<string> = {
  read(input) {
    const bytes = input.take(input.integer(2));
    try {
      return strictText.decode(bytes);
    } catch {
      throw new ProtocolError("a 9P string is not UTF-8");
    }
  },
  write: (output, text) => output.sized(2, () => output.put(toBytes(text))),
};

const data: Field<Uint8Array> = {
  read: (input) => input.take(input.integer(4)),
  write: (output, bytes) => output.sized(4, () => output.put(bytes)),
};

const qid = record({ type: u8, version: u32, path: u64 });

const entry: Field<Stat> = sized(record({
  type: u16,
  dev: u32,
  qid,
  mode: u32,
  atime: u32,
  mtime: u32,
  length: u64,
  name: string,
  uid: string,
  gid: string,
  muid: string,
}));

const FIELDS: { [Kind in keyof FieldTypes]: Field<FieldTypes[Kind]> } = {
  u8,
  u16,
  u32,
  u64,
  string,
  strings: list(string),
  data,
  qid,
  qids: list(qid),
  // Rstat and Twstat give the size twice.
  stat: sized(entry),
};

const CODECS = new Map<number, { type: MessageType; body: Field<object> }>();
for (const [type, [code, layout]] of Object.entries(LAYOUTS)) {
  const fields = Object.entries<keyof FieldTypes>(layout).map((
    [name, kind],
  ) => [name, FIELDS[kind]]);
  CODECS.set(code, { type: type as MessageType, body: record<object>(Object.fromEntries(fields)) });
}

export function encode(tag: number, message: NinepMessage): Uint8Array {
  const [code] = LAYOUTS[message.type];
  const output = new Output();
  output.sized(4, () => {
    output.integer(1, code);
    output.integer(2, tag);
    CODECS.get(code)!.body.write(output, message);
  }, 4);
  return output.bytes;
}

/** The tag of a frame, which can be read even when its body cannot. */
export function tagOf(frame: Uint8Array): number {
  return new Input(frame.subarray(5)).integer(2);
}

/** Decodes one whole frame, or throws a ProtocolError. Data fields share the frame's memory. */
export function decode(frame: Uint8Array): NinepMessage {
  const input = new Input(frame);
  if (input.integer(4) !== frame.length) throw new ProtocolError("a 9P message has the wrong size");
  const code = input.integer(1);
  const codec = CODECS.get(code);
  if (!codec) throw new ProtocolError(`message type ${code} is not in 9P2000`);
  input.integer(2);
  return { type: codec.type, ...readWhole(codec.body, input) } as NinepMessage;
}

export function encodeEntry(stat: Stat): Uint8Array {
  const output = new Output();
  entry.write(output, stat);
  return output.bytes;
}

/** Decodes the stat entries read from a directory. */
export function decodeEntries(bytes: Uint8Array): Stat[] {
  const input = new Input(bytes);
  const entries: Stat[] = [];
  while (!input.done) entries.push(entry.read(input));
  return entries;
}
