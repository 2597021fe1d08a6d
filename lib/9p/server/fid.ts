import { NO_BYTES } from "../../base/bytes.ts";
import { ignore } from "../../base/errors.ts";
import { ERRORS, invalidArgument, NinepError } from "../errors.ts";
import { MODE_DIRECTORY, OPEN } from "../messages.ts";
import type { Awaitable, OpenFile, Opening } from "../node.ts";
import { openListing } from "./listing.ts";
import type { TreePosition } from "./tree_position.ts";

/** One fid: where it points, what it has open, and the order of the requests on it. */
export class Fid {
  /** Set by `rejectWrite`. Every later read or write fails with it. */
  #refusal: NinepError | undefined;
  #position: TreePosition | undefined;
  #open: { file: OpenFile; read: boolean; write: boolean; removeOnClose: boolean } | undefined;
  #lastExclusive: Promise<unknown> = Promise.resolve();
  #reads: Set<AbortController> | undefined;
  /** Once a write has failed, later writes fail too and nothing is committed. */
  #failedWrite: { error: unknown } | undefined;
  #held = 0;
  #ended = false;

  /** `account` is called with each change in the bytes held, and throws to refuse it. */
  constructor(private readonly account: (change: number) => void) {}

  /** Runs `action` after the earlier exclusive requests, without blocking later requests. */
  shared<Result>(action: () => Awaitable<Result>): Promise<Result> {
    return this.#lastExclusive.then(action);
  }

  /** Runs `action` after the earlier exclusive requests, and blocks later ones until it ends. */
  exclusive<Result>(action: () => Awaitable<Result>): Promise<Result> {
    const result = this.shared(action);
    this.#lastExclusive = result.catch(ignore);
    return result;
  }

  get established(): boolean {
    return this.#position !== undefined || this.#open !== undefined;
  }

  /** Throws for an afid, and for a fid whose walk or attach failed. */
  get position(): TreePosition {
    if (!this.#position) throw new NinepError(ERRORS.badFid);
    return this.#position;
  }

  get unopenedPosition(): TreePosition {
    if (this.#open) throw new NinepError(ERRORS.badFid);
    return this.position;
  }

  get file(): OpenFile | undefined {
    return this.#open?.file;
  }

  moveTo(position: TreePosition): void {
    this.#position = position;
  }

  becomeAfid(file: OpenFile): void {
    this.#open = { file, read: true, write: true, removeOnClose: false };
  }

  /** Records a write that the server refused on arrival. Later writes would leave a gap. */
  rejectWrite(refusal: NinepError): void {
    this.exclusive(() => {
      this.#refusal = refusal;
      this.#failedWrite = { error: refusal };
    });
  }

  async open(mode: number): Promise<void> {
    const position = this.unopenedPosition;
    const access = accessOf(mode);
    if (position.node.kind === "directory" && changes(mode)) {
      throw new NinepError(ERRORS.isDirectory);
    }
    const needs = (access.read ? 0o400 : 0) | (changes(mode) ? 0o200 : 0) |
      ((mode & 3) === OPEN.execute ? 0o100 : 0);
    if (!position.allows(needs) || (access.removeOnClose && !position.removable)) {
      throw new NinepError(ERRORS.denied);
    }
    await this.#openAt(position, mode);
  }

  /** As in Unix, the new file's own mode does not limit this first open. */
  async create(name: string, perm: number, mode: number): Promise<void> {
    const parent = this.unopenedPosition;
    if (perm >= MODE_DIRECTORY && changes(mode)) throw new NinepError(ERRORS.isDirectory);
    await this.#openAt(await parent.create(name, perm), mode);
  }

  async read(offset: bigint, count: number, request: AbortController): Promise<Uint8Array> {
    const file = this.#fileFor("read");
    request.signal.throwIfAborted();
    if (count === 0 || !file.read) return NO_BYTES;
    (this.#reads ??= new Set()).add(request);
    try {
      return (await file.read(toOffset(offset), count, request.signal)).subarray(0, count);
    } finally {
      this.#reads.delete(request);
    }
  }

  async write(offset: bigint, data: Uint8Array, signal: AbortSignal): Promise<void> {
    const file = this.#fileFor("write");
    if (this.#failedWrite) throw this.#failedWrite.error;
    if (data.length === 0) return;
    try {
      if (!file.write) throw new NinepError(ERRORS.denied);
      await file.write(toOffset(offset), data, signal);
    } catch (error) {
      if (file.commit && !file.recovers) this.#failedWrite = { error };
      throw error;
    }
  }

  async end(how: "clunk" | "remove" | "drop"): Promise<void> {
    const open = this.#open;
    if (!this.established && how !== "drop") throw new NinepError(ERRORS.badFid);
    for (const read of this.#reads ?? []) read.abort();
    try {
      if (how === "clunk" && !this.#failedWrite) await open?.file.commit?.();
    } finally {
      this.#hold(0);
      this.#ended = true;
      await open?.file.release?.();
    }
    if (how === "remove" || open?.removeOnClose) await this.position.remove();
  }

  async #openAt(position: TreePosition, mode: number): Promise<void> {
    const access = accessOf(mode);
    const opening: Opening = { ...access, hold: (bytes) => this.#hold(bytes) };
    const { node } = position;
    const file = node.kind === "file"
      ? await node.open(opening)
      : openListing(position, node, opening);
    this.#position = position;
    this.#open = { ...access, file };
  }

  #fileFor(use: "read" | "write"): OpenFile {
    if (!this.#open?.[use]) throw new NinepError(ERRORS.badFid);
    if (this.#refusal) throw this.#refusal;
    return this.#open.file;
  }

  #hold(bytes: number): void {
    if (this.#ended) return;
    this.account(bytes - this.#held);
    this.#held = bytes;
  }
}

function accessOf(mode: number) {
  const use = mode & 3;
  return {
    read: use !== OPEN.write,
    write: use === OPEN.write || use === OPEN.both,
    truncate: (mode & OPEN.truncate) !== 0,
    removeOnClose: (mode & OPEN.removeOnClose) !== 0,
  };
}

function changes(mode: number): boolean {
  const { write, truncate } = accessOf(mode);
  return write || truncate;
}

function toOffset(offset: bigint): number {
  if (offset > Number.MAX_SAFE_INTEGER) throw invalidArgument(`offset ${offset} is too large`);
  return Number(offset);
}
