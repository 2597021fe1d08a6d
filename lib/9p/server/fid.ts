import { NO_BYTES } from "../../base/bytes.ts";
import { ignore } from "../../base/errors.ts";
import { ERRORS, invalidArgument, NinepError } from "../errors.ts";
import { MODE_DIRECTORY, OPEN } from "../messages.ts";
import type { Awaitable, OpenFile, Opening } from "../node.ts";
import { openListing } from "./listing.ts";
import type { TreePosition } from "./place.ts";

/** One fid: where it points, what it has open, and the order of the requests on it. */
export class Fid {
  /** Set by `spoil`. */
  #refusal: NinepError | undefined;
  #place: TreePosition | undefined;
  #open: { file: OpenFile; read: boolean; write: boolean; removeOnClose: boolean } | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #reads: Set<AbortController> | undefined;
  /** Why what was written will not be committed. */
  #failedWrite: { error: unknown } | undefined;
  #held = 0;
  #ended = false;

  /** `account` is told of each change in the bytes held, and throws to refuse it. */
  constructor(private readonly account: (change: number) => void) {}

  /** Runs after the earlier exclusive requests, and holds up no later one. */
  shared<Result>(action: () => Awaitable<Result>): Promise<Result> {
    return this.#turn.then(action);
  }

  /** Runs after the earlier exclusive requests, and ends before any later request starts. */
  exclusive<Result>(action: () => Awaitable<Result>): Promise<Result> {
    const result = this.shared(action);
    this.#turn = result.catch(ignore);
    return result;
  }

  get established(): boolean {
    return this.#place !== undefined || this.#open !== undefined;
  }

  /** Throws for an afid, and for a fid whose walk or attach failed. */
  get place(): TreePosition {
    if (!this.#place) throw new NinepError(ERRORS.badFid);
    return this.#place;
  }

  get unopenedPlace(): TreePosition {
    if (this.#open) throw new NinepError(ERRORS.badFid);
    return this.place;
  }

  get file(): OpenFile | undefined {
    return this.#open?.file;
  }

  moveTo(place: TreePosition): void {
    this.#place = place;
  }

  becomeAfid(file: OpenFile): void {
    this.#open = { file, read: true, write: true, removeOnClose: false };
  }

  /** A write was refused before its turn, so what follows it would leave a hole in the text. */
  spoil(refusal: NinepError): void {
    this.exclusive(() => {
      this.#refusal = refusal;
      this.#failedWrite = { error: refusal };
    });
  }

  async open(mode: number): Promise<void> {
    const place = this.unopenedPlace;
    const access = accessOf(mode);
    if (place.node.kind === "directory" && changes(mode)) throw new NinepError(ERRORS.isDirectory);
    const needs = (access.read ? 0o400 : 0) | (changes(mode) ? 0o200 : 0) |
      ((mode & 3) === OPEN.execute ? 0o100 : 0);
    if (!place.allows(needs) || (access.removeOnClose && !place.removable)) {
      throw new NinepError(ERRORS.denied);
    }
    await this.#openAt(place, mode);
  }

  /** As in Unix, the new file's own mode does not limit this first open. */
  async create(name: string, perm: number, mode: number): Promise<void> {
    const parent = this.unopenedPlace;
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
    if (how === "remove" || open?.removeOnClose) await this.place.remove();
  }

  async #openAt(place: TreePosition, mode: number): Promise<void> {
    const access = accessOf(mode);
    const opening: Opening = { ...access, hold: (bytes) => this.#hold(bytes) };
    const { node } = place;
    const file = node.kind === "file"
      ? await node.open(opening)
      : openListing(place, node, opening);
    this.#place = place;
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
