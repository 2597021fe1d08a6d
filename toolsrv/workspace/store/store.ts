import { attempt, UserError } from "../../../lib/base/errors.ts";
import { Mutex } from "../../../lib/base/mutex.ts";
import { yieldIfDue } from "../../../lib/base/waiting.ts";
import { entriesOf } from "../../../lib/host/files/probes.ts";
import { hashOf } from "./disk.ts";
import { type Location, PACK_SUFFIX, packEntries, PackWriter, readAt } from "./pack.ts";

/** A larger pack would take long to rewrite when part of it is freed. */
export const MAX_PACK_BYTES = 64 * 1024 * 1024;

/**
 * One workspace's objects, each kept once under its SHA-256: contents, trees and listings. All that
 * writes to it holds the workspace's lock, and begins with `refresh`.
 */
export class Store {
  /** Goes up when objects may have gone, which outdates all that was remembered of them. */
  generation = 0;
  /** What this process has stored, which tells when the budget needs another look. */
  addedBytes = 0;
  readonly #packs = new Set<string>();
  readonly #objects = new Map<string, Location>();
  readonly #refreshes = new Mutex();
  /** The packs of the open transaction. Only the last is unfinished. */
  #writers: PackWriter[] = [];
  readonly #pending = new Set<string>();

  constructor(readonly folder: string) {}

  get packFolder(): string {
    return `${this.folder}/packs`;
  }

  get packs(): ReadonlySet<string> {
    return this.#packs;
  }

  /** Takes in the packs that other processes have added or removed. */
  refresh(): Promise<void> {
    return this.#refreshes.run(async () => {
      const present = new Set(
        entriesOf(this.packFolder).filter(({ name }) => name.endsWith(PACK_SUFFIX))
          .map(({ name }) => `${this.packFolder}/${name}`),
      );
      if (!this.#packs.isSubsetOf(present)) this.#forget();
      for (const pack of present.difference(this.#packs)) {
        // What a damaged pack held reads as missing, and the next checkpoint stores it again.
        const entries = attempt(() => [...packEntries(pack)]) ?? [];
        for (const [hash, location] of entries) this.#objects.set(hash, location);
        this.#packs.add(pack);
        await yieldIfDue();
      }
    });
  }

  locate(hash: string): Location | undefined {
    return this.#objects.get(hash);
  }

  has(hash: string): boolean {
    return this.#objects.has(hash) || this.#pending.has(hash);
  }

  /** For an object whose name is not the hash of its content. */
  getUnchecked(name: string): Uint8Array {
    const location = this.#objects.get(name);
    const data = location && attempt(() => readAt(location));
    if (data) return data;
    throw this.#damaged(name);
  }

  get(hash: string): Uint8Array {
    const data = this.getUnchecked(hash);
    if (hashOf(data) !== hash) throw this.#damaged(hash);
    return data;
  }

  /** Only inside `transaction`. The object can be read once that has ended. */
  async put(data: Uint8Array, name = hashOf(data)): Promise<string> {
    if (this.has(name)) return name;
    let writer = this.#writers.at(-1);
    if (!writer || writer.size >= MAX_PACK_BYTES) {
      await writer?.finish();
      this.#writers.push(writer = new PackWriter(this.packFolder));
    }
    this.#pending.add(name);
    await writer.add(name, data);
    return name;
  }

  /** All that `work` puts is on disk when this resolves. If it fails, none of it is left. */
  async transaction<T>(work: () => Promise<T>): Promise<T> {
    try {
      const result = await work();
      await this.#writers.at(-1)?.finish();
      for (const { path, entries, size } of this.#writers) {
        for (const [hash, location] of entries) this.#objects.set(hash, location);
        this.#packs.add(path);
        this.addedBytes += size;
      }
      return result;
    } catch (error) {
      await Promise.all(this.#writers.map((writer) => writer.discard()));
      throw error;
    } finally {
      this.#writers = [];
      this.#pending.clear();
    }
  }

  /** Deletes packs, once the `kept` objects in them have been stored again. */
  async repack(packs: readonly string[], kept: (hash: string) => boolean): Promise<void> {
    const moved = packs.flatMap((pack) => [...packEntries(pack)])
      .filter(([hash, { pack }]) => this.#objects.get(hash)?.pack === pack);
    for (const [hash] of moved) this.#objects.delete(hash);
    await this.transaction(async () => {
      for (const [hash, location] of moved) {
        if (kept(hash)) await this.put(readAt(location), hash);
        await yieldIfDue();
      }
    }).catch((error) => {
      this.#forget();
      throw error;
    });
    for (const pack of packs) {
      await Deno.remove(pack);
      this.#packs.delete(pack);
    }
    if (packs.length > 0) this.generation++;
  }

  #forget(): void {
    this.#packs.clear();
    this.#objects.clear();
    this.generation++;
  }

  #damaged(hash: string): UserError {
    return new UserError(
      `the checkpoint is damaged: the object ${hash} in ${this.packFolder} is missing or altered`,
    );
  }
}
