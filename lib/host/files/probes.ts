import { attempt } from "../../base/errors.ts";
import { lstat, stat } from "./stat.ts";

/** True for a symlink too, even a dangling one. */
export function exists(path: string): boolean {
  return lstat(path) !== undefined;
}

export function isFolder(path: string): boolean {
  return stat(path)?.type === "folder";
}

export function isExecutable(path: string): boolean {
  const info = stat(path);
  return info?.type === "file" && (info.mode & 0o111) !== 0;
}

/** Empty when the folder cannot be listed. */
export function entriesOf(folder: string): Deno.DirEntry[] {
  return attempt(() => Array.from(Deno.readDirSync(folder))) ?? [];
}

/** Reads a regular file of up to 1 MiB, or returns "". Reading a FIFO would block forever. */
export function smallText(path: string): string {
  const info = stat(path);
  if (info?.type !== "file" || info.size > 1024 * 1024) return "";
  return attempt(() => Deno.readTextFileSync(path)) ?? "";
}

/** Reads the next `length` bytes of `file`, or fewer at EOF. */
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
