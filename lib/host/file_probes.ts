import { attempt } from "./errors.ts";

/** A link counts, even a dangling one. */
export function exists(path: string): boolean {
  return attempt(() => Deno.lstatSync(path)) !== undefined;
}

export function isFolder(path: string): boolean {
  return attempt(() => Deno.statSync(path))?.isDirectory ?? false;
}

export function isExecutable(path: string): boolean {
  const info = attempt(() => Deno.statSync(path));
  return info !== undefined && info.isFile && ((info.mode ?? 0) & 0o111) !== 0;
}

/** Empty when the folder cannot be listed. */
export function entriesOf(folder: string): Deno.DirEntry[] {
  return attempt(() => Array.from(Deno.readDirSync(folder))) ?? [];
}

/** Empty unless it is a readable regular file of a sane size: a FIFO would block for good. */
export function smallText(path: string): string {
  const info = attempt(() => Deno.statSync(path));
  if (!info?.isFile || info.size > 1024 * 1024) return "";
  return attempt(() => Deno.readTextFileSync(path)) ?? "";
}

/** The next `length` bytes of `file`, or all that is left of it. */
export function readUpTo(file: Deno.FsFile, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  let filled = 0;
  while (filled < length) {
    const count = file.readSync(bytes.subarray(filled));
    if (!count) break;
    filled += count;
  }
  return bytes.subarray(0, filled);
}
