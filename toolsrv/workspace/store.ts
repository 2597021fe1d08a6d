import { createHash } from "node:crypto";
import { attempt, UserError } from "../../lib/base/errors.ts";
import { entriesOf } from "../../lib/host/files/probes.ts";
import type { Fingerprints } from "../../lib/sandbox/guards/audit.ts";

/** How many checkpoints to keep. Each turn takes two. */
const KEPT = 100;
/** Extra checkpoints allowed before a sweep, so that the store is not swept at every turn. */
const SLACK = 20;
const MAX_ADDED_BYTES = 2 * 1024 ** 3;

export type Omission = "ignored" | "large" | "unreadable" | "crowded" | "full";

/** `hash` names a file's content, a link's target or a folder's tree. */
export interface Covered {
  readonly kind: "file" | "link" | "folder";
  readonly mode: number;
  readonly hash: string;
}
/** Omitted paths are listed too, so that they are never mistaken for new or deleted ones. */
export type TreeEntry = Covered | {
  readonly kind: "omitted";
  readonly why: Omission;
  readonly origin?: string;
};
export type Tree = Map<string, TreeEntry>;

export interface Checkpoint {
  readonly workspace: string;
  readonly tree: string;
}

/** The stamp that each path had when it was read, and the hash of what was read. */
export type StatCache = Map<string, readonly [stamp: string, hash: string]>;

export const hashOf = (data: Uint8Array | string): string =>
  createHash("sha256").update(data).digest("hex");
export const pathIn = (folder: string, name: string): string => folder ? `${folder}/${name}` : name;

/** Stores contents, trees and checkpoints by SHA-256, with a log of the checkpoints kept. */
export class Store {
  readonly #folder: string;
  #added = 0;

  constructor(parent: string) {
    this.#folder = `${parent}/v1`;
  }

  /** Checks the size too, since a power cut can leave an object empty. */
  has(hash: string, size: number): boolean {
    return attempt(() => Deno.statSync(`${this.#folder}/objects/${hash}`))?.size === size;
  }

  put(data: Uint8Array): string {
    const hash = hashOf(data);
    if (this.has(hash, data.length)) return hash;
    this.#write(`objects/${hash}`, data);
    this.#added += data.length;
    return hash;
  }

  get(hash: string): Uint8Array {
    const data = attempt(() => Deno.readFileSync(`${this.#folder}/objects/${hash}`));
    if (data && hashOf(data) === hash) return data;
    throw new UserError(
      `the checkpoint is damaged: ${this.#folder}/objects/${hash} is missing or altered`,
    );
  }

  putTree(tree: Tree): string {
    return this.put(encode([...tree].sort(([a], [b]) => a < b ? -1 : 1)));
  }

  tree(hash: string): Tree {
    return new Map(decode<[string, TreeEntry][]>(this.get(hash)));
  }

  checkpoint(id: string): Checkpoint {
    if (this.#log().some((each) => each.id === id)) return decode(this.get(id));
    throw new UserError(
      `that checkpoint is no longer kept; only those of the last ${KEPT / 2} or so turns are`,
    );
  }

  latest(): Checkpoint | undefined {
    const last = this.#log().at(-1);
    return last && attempt(() => this.checkpoint(last.id));
  }

  /** Logs a checkpoint as the newest, and drops the oldest when there are too many. */
  commit(checkpoint: Checkpoint): string {
    const id = this.put(encode(checkpoint));
    const old = this.#log();
    if (old.at(-1)?.id === id) return id;
    const log = [...old.filter((each) => each.id !== id), { id, added: this.#added }];
    this.#added = 0;
    let kept = log.length > KEPT + SLACK ? log.slice(-KEPT) : log;
    const growth = (): number => kept.slice(1).reduce((sum, { added }) => sum + added, 0);
    while (kept.length > 2 && growth() > MAX_ADDED_BYTES) kept = kept.slice(1);
    this.#write("log", encode(kept));
    if (kept.length < log.length) this.#sweep(kept.map((each) => each.id));
    return id;
  }

  statCache(): StatCache {
    return attempt((): StatCache => new Map(this.#read("stats"))) ?? new Map();
  }

  saveStatCache(cache: StatCache): void {
    this.#write("stats", encode([...cache]));
  }

  /** Stores the nested repositories' fingerprints, and returns the last ones for `workspace`. */
  swapFingerprints(workspace: string, now: Fingerprints): Fingerprints | undefined {
    const last = attempt(() => this.#read<[string, [string, string][]]>("repositories"));
    const next = [workspace, [...now]];
    if (JSON.stringify(last) !== JSON.stringify(next)) this.#write("repositories", encode(next));
    return last?.[0] === workspace ? new Map(last[1]) : undefined;
  }

  #log(): { id: string; added: number }[] {
    return attempt(() => this.#read("log")) ?? [];
  }

  #read<T>(name: string): T {
    return decode(Deno.readFileSync(`${this.#folder}/${name}`));
  }

  #write(name: string, data: Uint8Array): void {
    const draft = `${this.#folder}/objects/draft-${Deno.pid}`;
    try {
      Deno.writeFileSync(draft, data, { mode: 0o600 });
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
      Deno.mkdirSync(`${this.#folder}/objects`, { recursive: true, mode: 0o700 });
      Deno.writeFileSync(draft, data, { mode: 0o600 });
    }
    Deno.renameSync(draft, `${this.#folder}/${name}`);
  }

  #sweep(ids: readonly string[]): void {
    const live = new Set(ids);
    // Kept separately from `live`, because a file may have the same content, and hash, as a tree.
    const trees = new Set(ids.flatMap((id) => attempt(() => this.checkpoint(id).tree) ?? []));
    for (const hash of trees) {
      for (const entry of attempt(() => this.tree(hash))?.values() ?? []) {
        if (entry.kind !== "omitted") (entry.kind === "folder" ? trees : live).add(entry.hash);
      }
    }
    for (const { name } of entriesOf(`${this.#folder}/objects`)) {
      if (!live.has(name) && !trees.has(name)) {
        attempt(() => Deno.removeSync(`${this.#folder}/objects/${name}`));
      }
    }
  }
}

const encode = (value: unknown): Uint8Array => new TextEncoder().encode(JSON.stringify(value));
const decode = <T>(data: Uint8Array): T => JSON.parse(new TextDecoder().decode(data));
