/** What a tree's guarded paths held when no tool could have changed them, and its stored form. */
import { join } from "node:path";
import { attempt } from "../../../lib/base/errors.ts";
import { entriesOf, exists } from "../../../lib/host/files/probes.ts";
import { stampOf } from "../../../lib/host/files/stamps.ts";
import { lstat } from "../../../lib/host/files/stat.ts";
import { type Entry, isSame } from "./entries.ts";

const MAX_PAST = 5000;

export interface Baseline {
  /** By `keyOf`. */
  readonly entries: ReadonlyMap<string, Entry>;
  /** The identity of the tree, and of each checkout and git directory, by path. */
  readonly folders: ReadonlyMap<string, string>;
  /** The checkouts outside the tree whose configs were read. */
  readonly outer: readonly string[];
  /** The `versionOf` each entry that an earlier baseline held. An undo may bring these back. */
  readonly past: readonly string[];
}

interface Stored extends Pick<Baseline, "outer" | "past"> {
  readonly version: 1;
  readonly entries: [string, Entry][];
  readonly folders: [string, string][];
}

export const versionOf = (key: string, { hash }: Entry): string => `${hash} ${key}`;

const isIdentical = (a: Entry, b: Entry | undefined): boolean =>
  b !== undefined && isSame(a, b) && a.tracked === b.tracked && a.leadsTo === b.leadsTo;

async function writeDurably(path: string, data: Uint8Array): Promise<void> {
  const temporary = `${path}.new`;
  await Deno.writeFile(temporary, data, { mode: 0o600 });
  {
    using file = await Deno.open(temporary);
    await file.sync();
  }
  await Deno.rename(temporary, path);
}

/** A tree's baseline on disk: `baseline`, and each content in `files/`. */
export class BaselineFile {
  readonly #path: string;
  readonly #files: string;
  #last?: { stamp: string | undefined; text: string; baseline: Baseline };

  constructor(folder: string) {
    [this.#path, this.#files] = [join(folder, "baseline"), join(folder, "files")];
  }

  /** Undefined when there is none, or it cannot be read. */
  load(): Baseline | undefined {
    const info = lstat(this.#path);
    if (!info) return undefined;
    const stamp = stampOf(info);
    if (stamp && stamp === this.#last?.stamp) return this.#last.baseline;
    this.#last = attempt(() => {
      const text = Deno.readTextFileSync(this.#path);
      const baseline = text === this.#last?.text ? this.#last.baseline : this.#parse(text);
      return { stamp, text, baseline };
    });
    return this.#last?.baseline;
  }

  /** Stores `next`, unless it equals `before`, the baseline that is stored. */
  async save(next: Omit<Baseline, "past">, before: Baseline | undefined): Promise<void> {
    const { entries, folders, outer } = next;
    const gone = [...before?.entries ?? []]
      .filter(([key, entry]) => !isIdentical(entry, entries.get(key)));
    const isUnchanged = before && gone.length === 0 && entries.size === before.entries.size &&
      outer.join() === before.outer.join() && folders.size === before.folders.size &&
      folders.entries().every(([path, identity]) => before.folders.get(path) === identity);
    if (isUnchanged) return;

    const versions = gone.filter(([key, { data }]) => data && !key.startsWith("record "))
      .map(([key, entry]) => versionOf(key, entry));
    const past = [...new Set([...before?.past ?? [], ...versions])].slice(-MAX_PAST);
    const contents = new Map(entries.values().flatMap((e) => e.data ? [[e.hash, e.data]] : []));
    await Deno.mkdir(this.#files, { recursive: true, mode: 0o700 });
    for (const [hash, data] of contents) {
      if (!exists(join(this.#files, hash))) await writeDurably(join(this.#files, hash), data);
    }
    const text = JSON.stringify(
      {
        version: 1,
        entries: Array.from(entries, ([key, entry]) => [key, { ...entry, data: undefined }]),
        folders: [...folders],
        outer,
        past,
      } satisfies Stored,
    );
    await writeDurably(this.#path, new TextEncoder().encode(text));
    this.#last = { stamp: undefined, text, baseline: { ...next, past } };
    for (const { name } of entriesOf(this.#files)) {
      if (!contents.has(name)) await Deno.remove(join(this.#files, name));
    }
  }

  #parse(text: string): Baseline {
    const { version, entries, folders, outer, past }: Stored = JSON.parse(text);
    if (version !== 1) throw new Error("another version of Ollie wrote it");
    const withData = (key: string, entry: Entry): Entry => {
      if (entry.kind !== "file" && entry.kind !== "link") return entry;
      const known = this.#last?.baseline.entries.get(key);
      const data = known?.hash === entry.hash ? known.data : undefined;
      return { ...entry, data: data ?? Deno.readFileSync(join(this.#files, entry.hash)) };
    };
    return {
      entries: new Map(entries.map(([key, entry]) => [key, withData(key, entry)])),
      folders: new Map(folders),
      outer,
      past,
    };
  }
}
