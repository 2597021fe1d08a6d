/** A checkpoint's picture of a folder: a JSON array of names and entries, sorted by name. */
import { toBytes, toText } from "../../../lib/base/bytes.ts";
import type { Store } from "./store.ts";

/** `ignored` and `large` occur only in checkpoints that were imported from format 1. */
export type Omission =
  | "rebuildable"
  | "special"
  | "unreadable"
  | "crowded"
  | "full"
  | "ignored"
  | "large";

export interface Covered {
  readonly kind: "file" | "link" | "folder";
  readonly mode: number;
  /** Names a file's content, a link's target or a folder's tree. */
  readonly hash: string;
  /** The file is large, and `hash` names the list of its pieces. */
  readonly pieces?: true;
}

/** What is left out is listed too, so that it is never taken for new or for deleted. */
export interface Omitted {
  readonly kind: "omitted";
  readonly why: Omission;
  /** Its inode and time of birth, which a rename keeps. */
  readonly origin?: string;
  /** A file's stat data, by which a change to it is at least noticed. */
  readonly stamp?: string;
  /** The tree of the few files in a folder that are covered all the same. */
  readonly hash?: string;
}

export type TreeEntry = Covered | Omitted;
export type Tree = Map<string, TreeEntry>;

export const pathIn = (folder: string, name: string): string => folder ? `${folder}/${name}` : name;
export const parentOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf("/"), 0));
export const isFolderEntry = (entry?: { kind: string }): boolean => entry?.kind === "folder";

export const isCovered = (entry?: TreeEntry): entry is Covered =>
  entry !== undefined && entry.kind !== "omitted";

/** The hash of the tree below an entry, if it has one. */
export const subtreeOf = (entry?: TreeEntry): string | undefined =>
  entry?.kind === "folder" || entry?.kind === "omitted" ? entry.hash : undefined;

export const putJson = (store: Store, value: unknown, name?: string): Promise<string> =>
  store.put(toBytes(JSON.stringify(value)), name);

export const getJson = <T>(store: Store, hash: string): T => JSON.parse(toText(store.get(hash)));

export const putTree = (store: Store, tree: Tree): Promise<string> =>
  putJson(store, [...tree].sort(([a], [b]) => a < b ? -1 : 1));

export const getTree = (store: Store, hash: string | undefined): Tree =>
  new Map(hash === undefined ? [] : getJson<[string, TreeEntry][]>(store, hash));

/** Looks paths up in one stored tree, and reads each of its folders once. */
export class TreeReader {
  readonly #folders = new Map<string, Tree>();

  constructor(private readonly store: Store, private readonly root: string | undefined) {}

  folder(path: string): Tree {
    let tree = this.#folders.get(path);
    if (!tree) {
      tree = getTree(this.store, path ? subtreeOf(this.entry(path)) : this.root);
      this.#folders.set(path, tree);
    }
    return tree;
  }

  entry(path: string): TreeEntry | undefined {
    return this.folder(parentOf(path)).get(path.slice(path.lastIndexOf("/") + 1));
  }
}
