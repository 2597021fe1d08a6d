import {
  ByteBuffer,
  type Content,
  describeSize,
  NO_BYTES,
  toBytes,
  toText,
} from "../../base/bytes.ts";
import { invalidArgument } from "../errors.ts";
import type { Awaitable, FileNode, OpenFile, Opening } from "../node.ts";
import { type Declaration, declare } from "./directories.ts";

const DEFAULT_LIMIT = 1 << 20;
const NEWLINE = 0x0a;

/** Produces a file's content. It may block until the signal aborts. */
export type Generate = (signal: AbortSignal) => Awaitable<Content>;

export interface Limited extends Declaration {
  /** The most bytes that one text, line or request may have; 1 MiB unless given. */
  limit?: number;
}

export type CustomFile = Declaration & Pick<FileNode, "open" | "length" | "truncate" | "replaces">;

/** A file with its own state for each open. Readable and writable unless `mode` says otherwise. */
export function customFile(spec: CustomFile, usualMode = 0o666): FileNode {
  const { open, length, truncate, replaces } = spec;
  return declare(spec, usualMode, { kind: "file" as const, open, length, truncate, replaces });
}

export interface TextFile extends Limited {
  /** Called by each read at offset 0; later offsets see that snapshot. Default: empty. */
  read?: Generate;
  /** Called at close with all that was written, if anything was. Absent: the file is read-only. */
  take?(text: string): Awaitable<unknown>;
  /** Called after each write with the text so far, which may be partial. Throws to fail it. */
  check?(textSoFar: string): Awaitable<unknown>;
}

/** A file whose text is generated on read, and whose written text is delivered at close. */
export function textFile(spec: TextFile): FileNode {
  const open = (opening: Opening): OpenFile => {
    const written = new ByteBuffer();
    const [holdRead, holdWritten] = splitHold(opening);
    return {
      read: snapshots(spec.read, holdRead),
      async write(_offset, data) {
        holdWritten(withinLimit(spec, written.length + data.length));
        written.write(data);
        await spec.check?.(toText(written.bytes));
      },
      commit: () => written.length > 0 && spec.take?.(toText(written.take())),
    };
  };
  return customFile({ ...spec, open }, spec.take ? 0o666 : 0o444);
}

export interface LineFile extends Limited {
  read?: Generate;
  /** Called for each non-blank line, without its line ending. Throwing fails the write. */
  onLine(line: string, signal: AbortSignal): Awaitable<unknown>;
}

/** Calls `onLine` for each line as it is written, and at close for an unterminated last line. */
export function lineFile(spec: LineFile): FileNode {
  const open = (opening: Opening): OpenFile => {
    const line = new ByteBuffer();
    const [holdRead, holdWritten] = splitHold(opening);
    // After a line is refused as too long, its remainder must not count as a new line.
    let skipping = false;
    const act = (signal: AbortSignal) => {
      const text = toText(line.take()).replace(/\r?\n$/, "");
      return text.trim() !== "" && spec.onLine(text, signal);
    };
    return {
      read: snapshots(spec.read, holdRead),
      async write(_offset, data, signal) {
        try {
          for (let start = 0, end; start < data.length; start = end) {
            end = data.indexOf(NEWLINE, start) + 1 || data.length;
            const complete = data[end - 1] === NEWLINE;
            if (skipping) {
              skipping = !complete;
              continue;
            }
            holdWritten(withinLimit(spec, line.length + end - start));
            line.write(data.subarray(start, end));
            if (complete) await act(signal);
          }
        } catch (error) {
          line.take();
          skipping = data.at(-1) !== NEWLINE;
          throw error;
        }
      },
      commit: () => act(new AbortController().signal),
      recovers: true,
    };
  };
  return customFile({ ...spec, open });
}

export interface GrowingFile extends Declaration {
  length(): Awaitable<number>;
  /** The range is not empty, and lies within the file's length. */
  read(offset: number, count: number): Awaitable<Uint8Array>;
  /**
   * If present, a read at the end blocks on it. Resolves once the length exceeds `offset`, or at
   * the final EOF. Rejects when the signal aborts.
   */
  waitPast?(offset: number, signal: AbortSignal): Promise<unknown>;
}

/** A read-only, append-only file that reports its length and is read by offset. */
export function growingFile(spec: GrowingFile): FileNode {
  const file: OpenFile = {
    async read(offset, count, signal) {
      let length = await spec.length();
      if (offset >= length && spec.waitPast) {
        signal.throwIfAborted();
        await spec.waitPast(offset, signal);
        length = await spec.length();
      }
      return offset < length ? spec.read(offset, Math.min(count, length - offset)) : NO_BYTES;
    },
  };
  return customFile({ ...spec, open: () => file }, 0o444);
}

export interface RequestFile extends Limited, Pick<TextFile, "check"> {
  /** The file's content before any request is written. */
  read?: Generate;
  /** Called once for each request: at the first read after its writes, or else at close. */
  answer(request: string, signal: AbortSignal): Awaitable<Content>;
}

/** Write a request, then read its answer to EOF. Offsets are ignored, and the fid can be reused. */
export function requestFile(spec: RequestFile): FileNode {
  const open = (opening: Opening): OpenFile => {
    const request = new ByteBuffer();
    const [holdRead, holdWritten] = splitHold(opening);
    const readUnwritten = snapshots(spec.read, holdRead);
    let refusal: { error: unknown } | undefined;
    let answer: Promise<{ unread: Uint8Array }> | undefined;
    const ask = async (signal: AbortSignal) => {
      const text = toText(request.take());
      const refused = refusal;
      refusal = undefined;
      if (refused) throw refused.error;
      const unread = toBytes(await spec.answer(text, signal));
      holdRead(unread.length);
      return { unread };
    };
    return {
      async write(_offset, data) {
        if (refusal) throw refusal.error;
        try {
          holdWritten(withinLimit(spec, request.length + data.length));
          request.write(data);
          await spec.check?.(toText(request.bytes));
        } catch (error) {
          refusal = { error };
          throw error;
        }
      },
      async read(offset, count, signal) {
        if (request.length > 0 || refusal) answer = ask(signal);
        if (!answer) return readUnwritten(offset, count, signal);
        const rest = await answer;
        const part = rest.unread.subarray(0, count);
        rest.unread = rest.unread.subarray(part.length);
        return part;
      },
      commit: () => request.length > 0 && !refusal && ask(new AbortController().signal),
      recovers: true,
    };
  };
  return customFile({ ...spec, open });
}

export interface StoredFile extends Limited, Pick<FileNode, "length" | "replaces"> {
  load(): Awaitable<Content>;
  save(text: string, bytes: Uint8Array): Awaitable<unknown>;
}

/** An ordinary text file: true length, writes by offset (so `>>` appends), saved whole at close. */
export function storedFile(spec: StoredFile): FileNode {
  const load = async () => toBytes(await spec.load());
  const open = (opening: Opening): OpenFile => {
    const [holdRead, holdWritten] = splitHold(opening);
    const readSaved = snapshots(load, holdRead);
    let draft = opening.truncate ? new ByteBuffer() : undefined;
    return {
      read: (offset, count, signal) =>
        draft?.bytes.slice(offset, offset + count) ?? readSaved(offset, count, signal),
      async write(offset, data) {
        if (!draft) {
          const saved = await load();
          draft = new ByteBuffer();
          draft.write(saved);
        }
        holdWritten(withinLimit(spec, Math.max(draft.length, offset + data.length)));
        draft.write(data, offset);
      },
      commit: () => draft && spec.save(toText(draft.bytes), draft.bytes),
    };
  };
  const length = spec.length ?? (async () => (await load()).length);
  return customFile({ ...spec, open, length, truncate: () => spec.save("", NO_BYTES) });
}

function snapshots(generate: Generate | undefined, hold: Opening["hold"]) {
  let snapshot: Promise<Uint8Array> | undefined;
  const take = async (signal: AbortSignal) => {
    const bytes = toBytes(await generate?.(signal) ?? NO_BYTES);
    hold(bytes.length);
    return bytes;
  };
  return async (offset: number, count: number, signal: AbortSignal): Promise<Uint8Array> => {
    const mine = snapshot = offset === 0 || !snapshot ? take(signal) : snapshot;
    try {
      return (await mine).subarray(offset, offset + count);
    } catch (error) {
      if (snapshot === mine) snapshot = undefined;
      throw error;
    }
  };
}

/** Splits an open file's memory accounting in two: read snapshots, and written text. */
function splitHold({ hold }: Opening): [Opening["hold"], Opening["hold"]] {
  let read = 0;
  let written = 0;
  return [
    (bytes) => (hold(bytes + written), void (read = bytes)),
    (bytes) => (hold(read + bytes), void (written = bytes)),
  ];
}

function withinLimit({ name, limit = DEFAULT_LIMIT }: Limited, size: number): number {
  if (size <= limit) return size;
  const file = typeof name === "string" ? name : name();
  throw invalidArgument(`${file} takes at most ${describeSize(limit)}; write less`);
}
