import { type FileStat, statOrCause } from "../../../host/files/stat.ts";
import { type EntryStatus, MAX_COVERED_BYTES } from "../tree_messages.ts";

/** How long one request may block the guest's loop, and so delay the tools' output. */
export const SLICE_MS = 25;
/** The character that Deno substitutes for the bytes of a name that are not UTF-8. */
export const NOT_UTF8 = "\ufffd";

/** Keeps raw numbers, since formatting a stamp for each file costs about as much as its `lstat`. */
export interface FileStatus extends Omit<EntryStatus, "stamp" | "origin"> {
  readonly inode: number;
  readonly bornAt: number;
  readonly modifiedAt: number;
  readonly changedAt: number;
}

export const ABSENT: FileStatus = {
  kind: "absent",
  mode: 0,
  size: 0,
  inode: 0,
  bornAt: 0,
  modifiedAt: 0,
  changedAt: 0,
};
export const UNREADABLE: FileStatus = { ...ABSENT, kind: "unreadable" };

function kindOf({ type, size }: FileStat): EntryStatus["kind"] {
  if (type === "file") return size > MAX_COVERED_BYTES ? "large" : "file";
  return type === "other" ? "special" : type;
}

export function statusOf(path: string): FileStatus {
  const info = statOrCause(path);
  if (typeof info === "string") return info === "absent" ? ABSENT : UNREADABLE;
  const { type, mode, size, inode, bornAt, modifiedAt, changedAt } = info;
  const kind = kindOf(info);
  return { kind, mode: type === "link" ? 0 : mode, size, inode, bornAt, modifiedAt, changedAt };
}

/** Omits ctime, which changes when another hard link to the file is removed. */
export const identityOf = ({ kind, mode, size, inode, modifiedAt }: FileStatus): string =>
  `${kind} ${mode} ${size} ${inode} ${modifiedAt}`;

export const originOf = ({ inode, bornAt }: FileStatus): string => `${inode} ${bornAt}`;

export const hasContent = ({ kind }: FileStatus): boolean => kind === "file" || kind === "link";

/** Ignores a folder's times and size, since its own listing shows changes inside it. */
export function isUnchanged(old: FileStatus, now: FileStatus): boolean {
  return old.kind === now.kind && old.mode === now.mode && old.inode === now.inode &&
    old.bornAt === now.bornAt && (!hasContent(old) ||
      (old.changedAt === now.changedAt && old.modifiedAt === now.modifiedAt &&
        old.size === now.size));
}
