// The parent-death pipe: a parent holds its child's stdin open, so its exit reads as EOF.

const NEWLINE = 0x0a;
const MAX_LINE_BYTES = 4096;

async function readSome(buffer: Uint8Array): Promise<number | null> {
  return await Deno.stdin.read(buffer).catch(() => null);
}

/** Reads the first line that the parent sends, or all that it sent before EOF. */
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

/** Resolves when the parent has exited or closed the pipe. Any other input is discarded. */
export async function parentGone(): Promise<void> {
  const buffer = new Uint8Array(MAX_LINE_BYTES);
  while (await readSome(buffer) !== null);
}
