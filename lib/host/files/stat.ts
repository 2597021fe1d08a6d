/** `stat` for paths that are looked at by the thousand, or before every tool call. */
import { statx } from "./stat_linux.ts";

export interface FileStat {
  readonly type: "file" | "folder" | "link" | "other";
  /** The permission bits. */
  readonly mode: number;
  readonly size: number;
  readonly device: number;
  readonly inode: number;
  /** Times are milliseconds since 1970. This one is 0 where the file system keeps none. */
  readonly bornAt: number;
  readonly modifiedAt: number;
  /** In whole seconds, unless the system's own call gave it. */
  readonly changedAt: number;
}

export type StatResult = FileStat | "absent" | "unreadable";

export function portableStat(path: string, follow: boolean): StatResult {
  try {
    const info = follow ? Deno.statSync(path) : Deno.lstatSync(path);
    return {
      type: info.isFile ? "file" : info.isDirectory ? "folder" : info.isSymlink ? "link" : "other",
      mode: info.mode! & 0o7777,
      size: info.size,
      device: info.dev,
      inode: info.ino ?? 0,
      bornAt: info.birthtime?.getTime() ?? 0,
      modifiedAt: info.mtime?.getTime() ?? 0,
      changedAt: info.ctime?.getTime() ?? Infinity,
    };
  } catch (error) {
    const { NotFound, NotADirectory } = Deno.errors;
    return error instanceof NotFound || error instanceof NotADirectory ? "absent" : "unreadable";
  }
}

/** Linux's own call makes no dates, and no exception for an absent file, and so is faster. */
export function statOrCause(path: string, follow = false): StatResult {
  return (Deno.build.os === "linux" && statx(path, follow)) || portableStat(path, follow);
}

function found(looked: StatResult): FileStat | undefined {
  return typeof looked === "string" ? undefined : looked;
}

export const lstat = (path: string): FileStat | undefined => found(statOrCause(path));
export const stat = (path: string): FileStat | undefined => found(statOrCause(path, true));
