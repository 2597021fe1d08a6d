/** A fast `stat`, for paths that are checked by the thousand, or before every tool call. */
import { statx } from "./stat_linux.ts";

export interface FileStat {
  readonly type: "file" | "folder" | "link" | "other";
  /** The permission bits. */
  readonly mode: number;
  readonly size: number;
  readonly device: number;
  readonly inode: number;
  /** How many names the file has. */
  readonly links: number;
  /** Times are milliseconds since 1970. `bornAt` is 0 where the file system has no birth time. */
  readonly bornAt: number;
  readonly modifiedAt: number;
  /** Rounded down to whole seconds, unless it came from `statx`. */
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
      links: info.nlink ?? 1,
      bornAt: info.birthtime?.getTime() ?? 0,
      modifiedAt: info.mtime?.getTime() ?? 0,
      changedAt: info.ctime?.getTime() ?? Infinity,
    };
  } catch (error) {
    const { NotFound, NotADirectory } = Deno.errors;
    return error instanceof NotFound || error instanceof NotADirectory ? "absent" : "unreadable";
  }
}

/** Prefers statx, which is faster: it builds no Date, and throws nothing for an absent file. */
export function statOrCause(path: string, follow = false): StatResult {
  return (Deno.build.os === "linux" && statx(path, follow)) || portableStat(path, follow);
}

function found(looked: StatResult): FileStat | undefined {
  return typeof looked === "string" ? undefined : looked;
}

export const lstat = (path: string): FileStat | undefined => found(statOrCause(path));
export const stat = (path: string): FileStat | undefined => found(statOrCause(path, true));
