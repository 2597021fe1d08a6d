/**
 * What a served tree is made of. Handlers never see tags or fids. Most trees need only the kit in
 * files.ts and directories.ts.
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
   * A permanent id, unique in its directory, from which the qid is made. Without one the name
   * serves, or, for a node that can be renamed or removed, this very object.
   */
  readonly id?: string;
  /** Milliseconds since 1970. */
  modified?(): number;
  /** Whatever lies below a removable directory can be "removed" without effect, for `rm -r`. */
  remove?(): Awaitable<unknown>;
  /** The name is valid, differs from the present one, and is free, but see `replaces`. */
  rename?(name: string): Awaitable<unknown>;
}

export interface DirectoryNode extends NodeBase {
  readonly kind: "directory";
  list(): Awaitable<Iterable<Node>>;
  /** The name is valid: never empty, `.` or `..`, and without a slash. */
  lookup(name: string): Awaitable<Node | undefined>;
  /** The name is valid, and `lookup` did not find it. */
  create?(name: string, kind: Node["kind"], mode: number): Awaitable<Node>;
}

export interface FileNode extends NodeBase {
  readonly kind: "file";
  /** Its `rename` may be given the name of another file, and replaces it, as editors expect. */
  readonly replaces?: boolean;
  length?(): Awaitable<number>;
  /** A Twstat to length 0. Without this handler a writable file accepts it and does nothing. */
  truncate?(): Awaitable<unknown>;
  /** The mode allows this access. Mounts open files just to look, so cause no effect here. */
  open(opening: Opening): Awaitable<OpenFile>;
}

export interface Opening {
  readonly read: boolean;
  readonly write: boolean;
  readonly truncate: boolean;
  /** Declares how many bytes this open file now keeps. Throws past the connection's allowance. */
  hold(bytes: number): void;
}

/**
 * One open fid. Its calls start in the order they were sent. Each waits for earlier writes to end;
 * nothing waits for a read.
 */
export interface OpenFile {
  /**
   * At most `count` bytes; none means EOF. The signal aborts on a flush, a clunk or a lost
   * connection. Heed it only to stop waiting: what is returned is still sent.
   */
  read?(offset: number, count: number, signal: AbortSignal): Awaitable<Uint8Array>;
  /** Takes all of `data`, which is never empty and may be kept, or throws. */
  write?(offset: number, data: Uint8Array, signal: AbortSignal): Awaitable<unknown>;
  /**
   * Called at a clunk, and answered after. Not called if the connection failed, nor if a write did;
   * the writes after a failed one then fail too, so that none is accepted only to be dropped.
   */
  commit?(): Awaitable<unknown>;
  /** This file copes with a write that it refused: later writes and `commit` go ahead. */
  readonly recovers?: boolean;
  /** Always called, once and last. */
  release?(): Awaitable<unknown>;
}
