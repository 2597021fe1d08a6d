import { ERRORS, NinepError } from "../errors.ts";
import {
  isValidName,
  MODE_DIRECTORY,
  type Qid,
  QID_TYPE,
  type Stat,
  UNCHANGED,
} from "../messages.ts";
import type { DirectoryNode, Node } from "../node.ts";

const STARTED = Date.now();
const OWNER = "none";
/** A kernel mount serves every local user over one connection, and lets the modes decide. */
const OWNER_BITS = 0o700;
const MAX_NAME = 255;

const objectIds = new WeakMap<Node, number>();
let lastObjectId = 0;

/** A node and its parents. Implements names, qids, stat, create, remove and wstat. */
export class TreePosition {
  readonly qid: Qid;

  constructor(readonly node: Node, readonly parent?: TreePosition) {
    const path = parent ? hash(`${parent.qid.path}/${identityOf(node)}`) : 0n;
    this.qid = { type: QID_TYPE[node.kind], version: 0, path };
  }

  allows(bits: number): boolean {
    return (this.node.mode & bits) === bits;
  }

  async step(name: string): Promise<TreePosition> {
    const directory = this.#directory();
    if (name === ".") return this;
    if (name === "..") return this.parent ?? this;
    const child = isValidName(name) ? await directory.lookup(name) : undefined;
    if (!child) throw new NinepError(ERRORS.notFound);
    return new TreePosition(child, this);
  }

  async stat(): Promise<Stat> {
    const { node } = this;
    const time = Math.floor((node.modified?.() ?? STARTED) / 1000);
    return {
      type: 0,
      dev: 0,
      qid: this.qid,
      mode: (node.mode & OWNER_BITS) + (node.kind === "directory" ? MODE_DIRECTORY : 0),
      atime: time,
      mtime: time,
      length: BigInt(node.kind === "file" ? await node.length?.() ?? 0 : 0),
      name: this.parent ? node.name : "/",
      uid: OWNER,
      gid: OWNER,
      muid: OWNER,
    };
  }

  async create(name: string, perm: number): Promise<TreePosition> {
    const directory = this.#directory();
    await this.#requireFree(name);
    if (!directory.create) throw new NinepError(ERRORS.denied);
    const kind = perm >= MODE_DIRECTORY ? "directory" : "file";
    return new TreePosition(await directory.create(name, kind, perm & 0o777), this);
  }

  get removable(): boolean {
    return this.parent !== undefined && (this.node.remove !== undefined || this.parent.removable);
  }

  async remove(): Promise<void> {
    if (!this.removable) throw new NinepError(ERRORS.denied);
    await this.node.remove?.();
  }

  /** Applies a Twstat, after validating all of it. Times and muid are accepted and ignored. */
  async change(wanted: Stat): Promise<void> {
    const { node, parent } = this;
    const renames = wanted.name !== "" && wanted.name !== (parent ? node.name : "/");
    const truncates = wanted.length !== UNCHANGED.length;
    const chmods = wanted.mode !== UNCHANGED.mode && ((wanted.mode ^ node.mode) & OWNER_BITS) !== 0;
    const chowns = [wanted.uid, wanted.gid].some((owner) => owner !== "" && owner !== OWNER);
    if (chmods || chowns) throw new NinepError(ERRORS.denied);
    if (truncates && wanted.length !== 0n) throw new NinepError(ERRORS.invalid);
    if (truncates && node.kind === "file" && !this.allows(0o200)) {
      throw new NinepError(ERRORS.denied);
    }
    if (renames) {
      if (!parent || !node.rename) throw new NinepError(ERRORS.denied);
      await parent.#requireFree(wanted.name, node.kind === "file" && node.replaces);
      await node.rename(wanted.name);
    }
    if (truncates && node.kind === "file") await node.truncate?.();
  }

  async #requireFree(name: string, orFile = false): Promise<void> {
    if (!isValidName(name) || name.length > MAX_NAME) throw new NinepError(ERRORS.invalid);
    const found = await this.#directory().lookup(name);
    if (found && !(orFile && found.kind === "file")) throw new NinepError(ERRORS.exists);
  }

  #directory(): DirectoryNode {
    if (this.node.kind !== "directory") throw new NinepError(ERRORS.notDirectory);
    return this.node;
  }
}

function identityOf(node: Node): string {
  if (node.id !== undefined) return `id ${node.id}`;
  if (!node.rename && !node.remove) return `name ${node.name}`;
  if (!objectIds.has(node)) objectIds.set(node, ++lastObjectId);
  return `object ${objectIds.get(node)}`;
}

/** A qid path of 56 bits, since 9pfuse reserves the top byte. A hash needs no table of ids. */
function hash(text: string): bigint {
  let low = 0x811c9dc5;
  let high = 0x9e3779b9;
  for (let at = 0; at < text.length; at++) {
    low = Math.imul(low ^ text.charCodeAt(at), 0x85ebca6b);
    low ^= low >>> 15;
    high = Math.imul(high ^ low, 0xc2b2ae35);
    high ^= high >>> 13;
  }
  return BigInt(high >>> 8) << 32n | BigInt(low >>> 0);
}
