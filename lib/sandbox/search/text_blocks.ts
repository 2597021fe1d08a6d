import { concat, toBytes } from "../../base/bytes.ts";

const CHUNK_BYTES = 256 * 1024;
const MAX_LINE_BYTES = 128 * 1024 * 1024;
const NEWLINE = 0x0a;

const buffer = new Uint8Array(CHUNK_BYTES);

function encodingOf([first, second]: Uint8Array): string | undefined {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : undefined;
}

/** The file's bytes without a BOM, and UTF-16 as UTF-8. A chunk is valid until the next is read. */
function* chunksOf(path: string): Generator<Uint8Array> {
  using file = Deno.openSync(path);
  const next = (): Uint8Array => buffer.subarray(0, file.readSync(buffer) ?? 0);
  let chunk = next();
  const encoding = encodingOf(chunk);
  const decoder = encoding && new TextDecoder(encoding);
  if (chunk[0] === 0xef && chunk[1] === 0xbb && chunk[2] === 0xbf) chunk = chunk.subarray(3);
  for (; chunk.length > 0; chunk = next()) {
    yield decoder ? toBytes(decoder.decode(chunk, { stream: true })) : chunk;
  }
}

/**
 * Reads a file as blocks of whole lines, so that its size does not bound a search. `isBinary` sees
 * the first chunk, and ends the reading if it returns true.
 */
export function* blocksOf(
  path: string,
  isBinary: (start: Uint8Array) => boolean,
): Generator<Uint8Array> {
  let unfinished: Uint8Array[] | undefined;
  for (const chunk of chunksOf(path)) {
    if (!unfinished && isBinary(chunk)) return;
    unfinished ??= [];
    const end = chunk.lastIndexOf(NEWLINE) + 1;
    if (end > 0) {
      const lines = chunk.subarray(0, end);
      yield unfinished.length > 0 ? concat([...unfinished.splice(0), lines]) : lines;
    }
    if (end < chunk.length) unfinished.push(chunk.slice(end));
    if (unfinished.length * CHUNK_BYTES > MAX_LINE_BYTES) throw new Error("a line is over 128 MiB");
  }
  if (unfinished?.length) yield concat(unfinished);
}
