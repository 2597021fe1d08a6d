import {
  type Covered,
  type Omission,
  pathIn,
  type Store,
  type Tree,
  type TreeEntry,
} from "./store.ts";

export interface Change {
  readonly path: string;
  readonly before?: Covered;
  readonly after?: Covered;
}

export interface TreeDiff {
  /** The changes that undo covers. A folder comes before its contents. */
  readonly covered: Change[];
  /** The paths that were lost or replaced, but that one of the checkpoints omits. */
  readonly uncovered: [string, Omission][];
  /** Omitted paths that may have been renamed to a covered path, by their `origin`. */
  readonly displaced: Map<string, string>;
}

export function changesBetween(store: Store, first: string, second: string): TreeDiff {
  const changes: TreeDiff = { covered: [], uncovered: [], displaced: new Map() };
  const treeOf = (entry?: TreeEntry): Tree =>
    entry?.kind === "folder" ? store.tree(entry.hash) : new Map();
  function compare(folder: string, old: Tree, present: Tree): void {
    for (const name of [...new Set([...old.keys(), ...present.keys()])].sort()) {
      const [path, before, after] = [pathIn(folder, name), old.get(name), present.get(name)];
      if (before?.kind === "omitted") {
        const stayed = after?.kind === "omitted" && after.origin === before.origin;
        if (before.origin && !stayed) changes.displaced.set(before.origin, path);
        const isNews = before.why === "ignored" ? !after : after?.kind !== "omitted";
        if (isNews) changes.uncovered.push([path, before.why]);
      } else if (after?.kind === "omitted") {
        if (before || after.why !== "ignored") changes.uncovered.push([path, after.why]);
      } else {
        const sameShape = before?.kind === after?.kind && before?.mode === after?.mode;
        const sameContent = before?.kind === after?.kind && before?.hash === after?.hash;
        if (!sameShape || (!sameContent && before?.kind !== "folder")) {
          changes.covered.push({ path, before, after });
        }
        if (!sameContent) compare(path, treeOf(before), treeOf(after));
      }
    }
  }
  compare("", store.tree(first), store.tree(second));
  return changes;
}
