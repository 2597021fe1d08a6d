import { attempt } from "../../../base/errors.ts";
import { exists, readUpTo } from "../../../host/files/probes.ts";
import { FileError } from "../../../protocol/errors.ts";
import { type FileSlice, MAX_FILE_BYTES } from "../../../protocol/files.ts";
import { canStandIn, writeInPlace } from "./in_place.ts";

export const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/") + 1);

/** Throws unless `path` is a regular file: opening a FIFO or a device could block forever. */
function statRegular(path: string): Deno.FileInfo {
  const info = Deno.statSync(path);
  if (info.isDirectory) throw new FileError("EISDIR", "Is a directory");
  if (!info.isFile) throw new FileError("EINVAL", "Not a regular file");
  return info;
}

export function checkReadable(path: string): void {
  if (Deno.statSync(path).isDirectory) Deno.readDirSync(path).next();
  else readSlice(path, 0, 1);
}

export function readSlice(path: string, offset: number, length: number): Omit<FileSlice, "path"> {
  const { size } = statRegular(path);
  using file = Deno.openSync(path);
  file.seekSync(offset, Deno.SeekMode.Start);
  // Files in /proc give their length as 0.
  const available = size === 0 ? 1024 * 1024 : Math.max(size - offset, 0);
  const data = readUpTo(file, Math.min(length, available, MAX_FILE_BYTES));
  return { data, size: size === 0 && data.length > 0 ? offset + data.length : size };
}

export const draftBeside = (path: string): string =>
  `${folderOf(path)}.ollie-${Math.random().toString(36).slice(2)}`;

type Ownership = Pick<Deno.FileInfo, "gid" | "mode">;

/** Renames a new file over `path`, unless `accepts` turns that file down. True if it did. */
function replaceIf(
  path: string,
  data: Uint8Array,
  old: Ownership | undefined,
  accepts: (draft: string) => boolean,
): boolean {
  const draft = draftBeside(path);
  let renamed = false;
  try {
    Deno.writeFileSync(draft, data, { createNew: true, mode: old ? 0o600 : undefined });
    if (old) {
      attempt(() => Deno.chownSync(draft, null, old.gid));
      Deno.chmodSync(draft, old.mode! & 0o7777);
    }
    if (!accepts(draft)) return false;
    Deno.renameSync(draft, path);
    return renamed = true;
  } finally {
    if (!renamed) attempt(() => Deno.removeSync(draft));
  }
}

export function replaceAtomically(
  path: string,
  data: Uint8Array,
  old: Ownership | undefined,
): void {
  replaceIf(path, data, old, () => true);
}

/**
 * Errors after which to write in place: the file's folder is read-only, which Seatbelt reports as
 * EPERM, or the file is a mount point.
 */
const ONLY_IN_PLACE = ["EACCES", "EPERM", "EROFS", "EBUSY"];

export function writeWhole(named: string, data: Uint8Array): { created: boolean } {
  // Replace a link's target, and keep the link.
  const real = attempt(() => Deno.realPathSync(named));
  if (real === undefined && exists(named)) {
    Deno.writeFileSync(named, data);
    return { created: true };
  }
  const path = real ?? named;
  const old = real === undefined ? undefined : statRegular(real);
  // Check write permission first, since a rename would bypass a read-only mode.
  if (old) Deno.openSync(path, { write: true }).close();
  else Deno.mkdirSync(folderOf(path), { recursive: true });
  try {
    const losesNothing = (draft: string): boolean => !old || canStandIn(draft, path);
    if (replaceIf(path, data, old, losesNothing)) return { created: !old };
  } catch (error) {
    if (!ONLY_IN_PLACE.includes(asFileError(error).code)) throw error;
  }
  if (old) writeInPlace(path, data);
  else Deno.writeFileSync(path, data);
  return { created: !old };
}

export function asFileError(error: unknown): FileError {
  if (error instanceof FileError) return error;
  const { code, message } = error as { code?: string; message: string };
  const errno = /\(os error (\d+)\)/.exec(message)?.[1];
  const cause = message.replace(/ \(os error \d+\).*/s, "");
  return new FileError(code ?? ERRNO_NAMES[Number(errno)] ?? "EIO", cause);
}

/** The errors that Deno may throw without a `code`. The numbers are the same on every Unix. */
const ERRNO_NAMES: Record<number, string> = {
  1: "EPERM",
  2: "ENOENT",
  13: "EACCES",
  16: "EBUSY",
  20: "ENOTDIR",
  28: "ENOSPC",
  30: "EROFS",
};
