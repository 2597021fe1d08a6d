// A parent holds the writing end of its child's stdin. However the parent ends, the child reads EOF.

const NEWLINE = 0x0a;
const MAX_LINE_BYTES = 4096;

async function readSome(buffer: Uint8Array): Promise<number | null> {
  return await Deno.stdin.read(buffer).catch(() => null);
}

/** The line that the parent sends first, or all that it sent before it went. */
export async function readParentLine(): Promise<string> {
  const buffer = new Uint8Array(MAX_LINE_BYTES);
  let length = 0;
  while (length < buffer.length && !buffer.includes(NEWLINE)) {
    const count = await readSome(buffer.subarray(length));
    if (count === null) break;
    length += count;
  }
  return new TextDecoder().decode(buffer.subarray(0, length)).split("\n", 1)[0] ?? "";
}

/** Resolves when the parent has gone, or has let go. Whatever else it sends is dropped. */
export async function parentGone(): Promise<void> {
  const buffer = new Uint8Array(MAX_LINE_BYTES);
  while (await readSome(buffer) !== null);
}
