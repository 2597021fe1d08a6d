/** What each version of Landlock can restrict. */

const FS = {
  EXECUTE: 1 << 0,
  WRITE_FILE: 1 << 1,
  READ_FILE: 1 << 2,
  READ_DIR: 1 << 3,
  MAKE_CHAR: 1 << 6,
  MAKE_BLOCK: 1 << 11,
  REFER: 1 << 13,
  TRUNCATE: 1 << 14,
  IOCTL_DEV: 1 << 15,
  RESOLVE_UNIX: 1 << 16,
};
export const NET = { CONNECT_TCP: 1 << 1 };
const SCOPE = { ABSTRACT_UNIX_SOCKET: 1 << 0, SIGNAL: 1 << 1 };

/** The first ABI with each feature. */
export const SINCE = { files: 1, refer: 2, truncate: 3, tcp: 4, ioctl: 5, scopes: 6, unix: 9 };

const FIRST_FS_RIGHTS = (1 << 13) - 1;

export function fileRightsAt(abi: number): number {
  const since = (first: number, right: number): number => abi >= first ? right : 0;
  return since(SINCE.files, FIRST_FS_RIGHTS) | since(SINCE.refer, FS.REFER) |
    since(SINCE.truncate, FS.TRUNCATE) | since(SINCE.ioctl, FS.IOCTL_DEV) |
    since(SINCE.unix, FS.RESOLVE_UNIX);
}

/** The rights that a rule on a file, not a folder, may carry. */
export const FILE_ONLY = FS.EXECUTE | FS.WRITE_FILE | FS.READ_FILE | FS.TRUNCATE | FS.IOCTL_DEV;

export const RIGHTS = {
  list: FS.READ_DIR,
  read: FS.EXECUTE | FS.READ_FILE | FS.READ_DIR,
  // RESOLVE_UNIX is never granted: sockets made inside the sandbox need no right.
  write: (FIRST_FS_RIGHTS | FS.REFER | FS.TRUNCATE) & ~(FS.MAKE_CHAR | FS.MAKE_BLOCK),
  device: FS.READ_FILE | FS.WRITE_FILE | FS.TRUNCATE | FS.IOCTL_DEV,
};

export function scopesAt(abi: number): number {
  return abi >= SINCE.scopes ? SCOPE.ABSTRACT_UNIX_SOCKET | SCOPE.SIGNAL : 0;
}
