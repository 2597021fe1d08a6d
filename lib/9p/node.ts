/**
 * The nodes of a served tree. Handlers never see tags or fids. Most trees need only the builders in
 * server/files.ts and server/directories.ts.
 *
 * A handler that throws a NinepError sends that text. Any other error from a write, a close or a
 * rename is sent as `Invalid argument: MESSAGE`, from a read as `i/o error: MESSAGE`, and from the
 * rest as a bare `i/o error`.
 */
export type Node = FileNode | DirectoryNode;

export type Awaitable<Value> = Value | Promise<Value>;

export interface NodeBase {
  /** Read afresh for each stat, so it may be a getter. */
  readonly name: string;
  /** Permission bits. The owner's are checked at open. */
  readonly mode: number;
  /**
   * A permanent id, unique in its directory, from which the qid is made. The default is the name,
   * or the object's identity for a node that can be renamed or removed.
   */
  readonly id?: string;
  /** Milliseconds since 1970. */
  modified?(): number;
  /** Removing a descendant of a removable directory succeeds and does nothing, for `rm -r`. */
  remove?(): Awaitable<unknown>;
  /** `name` is valid, differs from the current name, and is not taken (but see `replaces`). */
  rename?(name: string): Awaitable<unknown>;
}

export interface DirectoryNode extends NodeBase {
  readonly kind: "directory";
  list(): Awaitable<Iterable<Node>>;
  /** `name` is valid: never empty, `.` or `..`, and without a slash. */
  lookup(name: string): Awaitable<Node | undefined>;
  /** `name` is valid, and `lookup` did not find it. */
  create?(name: string, kind: Node["kind"], mode: number): Awaitable<Node>;
}

export interface FileNode extends NodeBase {
  readonly kind: "file";
  /** When true, `rename` may be given another file's name and replaces it, as editors expect. */
  readonly replaces?: boolean;
  length?(): Awaitable<number>;
  /** Handles a Twstat to length 0. Without it, a writable file ignores truncation. */
  truncate?(): Awaitable<unknown>;
  /** Permissions are already checked. Must have no side effect: mounts open files just to look. */
  open(opening: Opening): Awaitable<OpenFile>;
}

export interface Opening {
  readonly read: boolean;
  readonly write: boolean;
  readonly truncate: boolean;
  /** Sets how many bytes this open file keeps in memory. Throws past the connection's limit. */
  hold(bytes: number): void;
}

/**
 * One open fid. Its calls start in the order they were sent. Each waits for earlier writes to end;
 * nothing waits for a read.
 */
export interface OpenFile {
  /**
   * Returns at most `count` bytes; none means EOF. The signal aborts on a flush, a clunk or a lost
   * connection. Use it only to stop waiting: returned data is still sent.
   */
  read?(offset: number, count: number, signal: AbortSignal): Awaitable<Uint8Array>;
  /** Accepts all of `data` or throws. `data` is never empty, and the handler may keep it. */
  write?(offset: number, data: Uint8Array, signal: AbortSignal): Awaitable<unknown>;
  /**
   * Called at a clunk, before the reply. Not called after a lost connection or a failed write.
   * Writes after a failed one fail too, so that no write is accepted and then dropped.
   */
  commit?(): Awaitable<unknown>;
  /** When true, a failed write does not prevent later writes or `commit`. */
  readonly recovers?: boolean;
  /** Always called, once and last. */
  release?(): Awaitable<unknown>;
}
