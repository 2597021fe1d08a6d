/**
 * The content of files. A large file is a list of pieces, so that appending to it stores little.
 *
 * Git's large object files are not read before a turn. A hard link in `links/` saves one from
 * deletion at once, and `copyLinked` then stores its pieces behind the turn, since a tool could
 * still overwrite it. The list of those pieces is stored under the link's name.
 */
import { concat, toText } from "../../../lib/base/bytes.ts";
import { attempt, ignore } from "../../../lib/base/errors.ts";
import { yieldIfDue } from "../../../lib/base/waiting.ts";
import { entriesOf, exists, readUpTo } from "../../../lib/host/files/probes.ts";
import { lstat } from "../../../lib/host/files/stat.ts";
import { type ListedEntry, PIECE_BYTES } from "../../../lib/sandbox/guest/tree_messages.ts";
import { hashOf } from "./disk.ts";
import type { Store } from "./store.ts";
import { type Covered, putJson, type TreeEntry } from "./tree.ts";

export const linkFolder = (store: Store): string => `${store.folder}/links`;

export function piecesOf(store: Store, name: string): string[] {
  return JSON.parse(toText(store.getUnchecked(name)));
}

/** The file's bytes in one or more parts. Throws if the store has lost any. */
export function* partsOf(store: Store, { hash, pieces }: Covered): Generator<Uint8Array> {
  for (const part of pieces ? piecesOf(store, hash) : [hash]) yield store.get(part);
}

/** Undefined for anything but a file. */
export function contentOf(store: Store, entry: TreeEntry | undefined): Uint8Array | undefined {
  return entry?.kind === "file" ? concat([...partsOf(store, entry)]) : undefined;
}

export function hasSameContent(store: Store, a: Covered, b: Covered): boolean {
  if (a.hash === b.hash) return true;
  // A file that was linked has another name than its content's.
  const [first, second] = [a, b].map(({ hash, pieces }) =>
    pieces && store.locate(hash) ? piecesOf(store, hash).join() : undefined
  );
  return first !== undefined && first === second;
}

/** The name under which the object file at `path` is now kept, unless it cannot be linked. */
export function linkObject(store: Store, path: string, listed: ListedEntry): string | undefined {
  // Without the time of change, which linking itself moves.
  const name = hashOf(`${listed.origin} ${listed.stamp.replace(/ \S+$/, "")}`);
  const link = `${linkFolder(store)}/${name}`;
  if (store.has(name) || exists(link)) return name;
  attempt(() => Deno.mkdirSync(linkFolder(store), { recursive: true, mode: 0o700 }));
  if (attempt(() => Deno.realPathSync(path)) === path) attempt(() => Deno.linkSync(path, link));
  // A tool may have swapped a folder on the way for a link, so only the guest's own file will do.
  const made = lstat(link);
  if (made?.type === "file" && `${made.inode} ${made.bornAt}` === listed.origin) return name;
  attempt(() => Deno.removeSync(link));
  return undefined;
}

type Exclusively = <T>(work: () => Promise<T>) => Promise<T>;

/** Pieces that are stored for each hold of the workspace's lock. */
const PIECES_AT_ONCE = 8;

/** Replaces each link by its pieces. `exclusively` runs its work under the workspace's lock. */
export async function copyLinked(store: Store, exclusively: Exclusively): Promise<void> {
  for (const { name } of entriesOf(linkFolder(store))) {
    const link = `${linkFolder(store)}/${name}`;
    using file = attempt(() => Deno.openSync(link));
    let [pieces, generation]: [string[], number?] = [[]];
    for (let done = !file; !done;) {
      done = await exclusively(() =>
        store.transaction(async () => {
          if (store.has(name) || !exists(link)) return true;
          // Nothing refers to the pieces yet, so a prune may have freed them.
          if (generation !== store.generation) [pieces, generation] = [[], store.generation];
          file!.seekSync(pieces.length * PIECE_BYTES, Deno.SeekMode.Start);
          for (let count = 0; count < PIECES_AT_ONCE; count++) {
            const piece = readUpTo(file!, PIECE_BYTES);
            if (piece.length === 0) return !!await putJson(store, pieces, name);
            pieces.push(await store.put(piece));
            await yieldIfDue();
          }
          return false;
        })
      );
    }
    await Deno.remove(link).catch(ignore);
  }
}
