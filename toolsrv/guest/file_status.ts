import { MAX_COVERED_BYTES, type Status } from "../../lib/sandbox/link/tree_messages.ts";
import { asFileError } from "./files.ts";

/** How long one request may keep the guest's loop from the tools' output. */
export const SLICE_MS = 25;
/** What Deno puts for bytes of a name that are not UTF-8. */
export const NOT_UTF8 = "\ufffd";

/** Numbers, since making a stamp of each costs about as much as the `lstat`. */
export interface FileStatus extends Omit<Status, "stamp" | "origin"> {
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

function kindOf(info: Deno.FileInfo): Status["kind"] {
  if (info.isFile) return info.size > MAX_COVERED_BYTES ? "large" : "file";
  if (info.isDirectory) return "folder";
  return info.isSymlink ? "link" : "special";
}

export function statusOf(path: string): FileStatus {
  try {
    const info = Deno.lstatSync(path);
    return {
      kind: kindOf(info),
      mode: info.isSymlink ? 0 : info.mode! & 0o7777,
      size: info.size,
      inode: info.ino ?? 0,
      bornAt: info.birthtime?.getTime() ?? 0,
      modifiedAt: info.mtime?.getTime() ?? 0,
      changedAt: info.ctime?.getTime() ?? Infinity,
    };
  } catch (error) {
    return ["ENOENT", "ENOTDIR"].includes(asFileError(error).code) ? ABSENT : UNREADABLE;
  }
}

/** Without ctime, which moves when another name of the same file is removed. */
export const identityOf = ({ kind, mode, size, inode, modifiedAt }: FileStatus): string =>
  `${kind} ${mode} ${size} ${inode} ${modifiedAt}`;

export const originOf = ({ inode, bornAt }: FileStatus): string => `${inode} ${bornAt}`;

export const hasContent = ({ kind }: FileStatus): boolean => kind === "file" || kind === "link";

/** What happens within a folder is for its own listing to tell. */
export function isUnchanged(old: FileStatus, now: FileStatus): boolean {
  return old.kind === now.kind && old.mode === now.mode && old.inode === now.inode &&
    old.bornAt === now.bornAt && (!hasContent(old) ||
      (old.changedAt === now.changedAt && old.modifiedAt === now.modifiedAt &&
        old.size === now.size));
}
