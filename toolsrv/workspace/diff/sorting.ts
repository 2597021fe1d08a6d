/** Sorts a session's changes by how they are shown. */
import { basename, dirname, relative } from "node:path";
import { yieldIfDue } from "../../../lib/base/waiting.ts";
import { isWithin } from "../../../lib/host/files/paths.ts";
import type { Change } from "../order/changes.ts";
import { type GitFile, gitFileOf, isObjectId, refMoves, refsAround } from "../order/git_state.ts";
import type { CheckpointLine } from "../order/session_log.ts";
import { IgnoreRules, type ReadFile } from "../scan/ignore_rules.ts";
import { isNamedRebuildable, isRebuildableMarker } from "../scan/rebuildable.ts";
import { contentOf } from "../store/contents.ts";
import { named, quoted } from "../store/names.ts";
import { inGitFolder, type Root, shownPath } from "../store/root.ts";
import type { Store } from "../store/store.ts";
import { type Covered, getTree, isFolderEntry, parentOf, TreeReader } from "../store/tree.ts";
import type { FilePair } from "./patch.ts";

export interface Sorted {
  /** Files and links, by their shown paths. Folders do not show, as in git. */
  readonly shown: FilePair[];
  /** Those that git ignored when the span began. They may hold secrets, so they are only named. */
  readonly ignored: FilePair[];
  /** Lines that stand for many changes: git's state, and whole generated folders. */
  readonly notes: string[];
  /** The git directories that were deleted. */
  readonly lostRepositories: string[];
}

const MAX_REF_NOTES = 20;

/** The ignore rules of each root as they stood at a checkpoint, so that a turn cannot alter them. */
function rulesAt(store: Store, { roots }: CheckpointLine): (root: Root) => IgnoreRules {
  const readers = roots.map(({ target, tree }) => ({
    target,
    reader: new TreeReader(store, tree),
  }));
  const read: ReadFile = (path) => {
    const { target = "", reader } = readers.find((each) => isWithin(path, each.target)) ?? {};
    return Promise.resolve(contentOf(store, reader?.entry(relative(target, path))));
  };
  const rules = new Map<string, IgnoreRules>();
  return (root) =>
    rules.get(root.target) ?? rules.set(root.target, new IgnoreRules(root, read)).get(root.target)!;
}

/** A change of kind is a deletion and a creation. */
function filePairs(path: string, before?: Covered, after?: Covered): FilePair[] {
  if (before?.kind === after?.kind) return isFolderEntry(before) ? [] : [{ path, before, after }];
  return [
    ...before && !isFolderEntry(before) ? [{ path, before }] : [],
    ...after && !isFolderEntry(after) ? [{ path, after }] : [],
  ];
}

function gitNotes(
  store: Store,
  changes: readonly Change[],
  { roots, workspace }: CheckpointLine,
): string[] {
  const notes = [...Map.groupBy(changes, ({ root }) => root)].flatMap(([root, own]) => {
    const base = new TreeReader(store, roots.find(({ view }) => view === root.view)?.tree);
    const files = own.flatMap(({ path }) => gitFileOf(root, path) ?? []);
    const lead = ({ folder }: GitFile): string => {
      const place = shownPath(root, folder, workspace).replace(/\/$/, "");
      return place === ".git" ? "git:" : `git in ${quoted(place)}:`;
    };
    const short = (value: string): string =>
      quoted(isObjectId(value) ? value.slice(0, 10) : value.slice(0, 200));
    const moves = refMoves(files, ...refsAround(store, own, base)).map(({ ref, from, to }) => {
      const how = !from
        ? `is new, at ${short(to!)}`
        : !to
        ? `was deleted, from ${short(from)}`
        : `moved from ${short(from)} to ${short(to)}`;
      return `${lead(ref)} ${quoted(ref.name)} ${how}`;
    });
    const indexes = files.filter(({ name }) => name === "index");
    return [...moves, ...indexes.map((file) => `${lead(file)} the index changed`)];
  });
  const more = notes.length - MAX_REF_NOTES;
  return [...notes.slice(0, MAX_REF_NOTES), ...more > 0 ? [`git: and ${more} more`] : []];
}

/** Whether a folder that came or went whole is a repository's or a generated one. */
function isSummedUp(store: Store, { path, before, after }: Change): boolean {
  const folder = before ?? after;
  if ((before && after) || folder?.kind !== "folder") return false;
  const name = basename(path);
  return [".git", "__pycache__"].includes(name) || isNamedRebuildable(name, () => []) ||
    getTree(store, folder.hash).keys().some(isRebuildableMarker);
}

export async function sortChanges(
  store: Store,
  changes: readonly Change[],
  first: CheckpointLine,
): Promise<Sorted> {
  const sorted: Sorted = { shown: [], ignored: [], notes: [], lostRepositories: [] };
  const rulesOf = rulesAt(store, first);
  const summed = new Map<string, { isNew: boolean; files: number }>();
  const inGit: Change[] = [];
  const summedAround = (path: string): { files: number } | undefined =>
    path && path !== "/" ? summed.get(path) ?? summedAround(parentOf(path)) : undefined;
  for (const change of changes) {
    await yieldIfDue();
    const { root, path, before, after } = change;
    if (before?.kind === "omitted" || after?.kind === "omitted") continue;
    const shown = shownPath(root, path, first.workspace);
    const pairs = filePairs(shown, before, after);
    const gitFile = gitFileOf(root, path);
    if (gitFile?.name === "HEAD" && !after && gitFile.folder === gitFile.common) {
      sorted.lostRepositories.push(dirname(shown));
    }
    const around = summedAround(shown);
    if (around) around.files += pairs.length;
    else if (isSummedUp(store, change)) summed.set(shown, { isNew: !before, files: 0 });
    else if (gitFile) inGit.push(change);
    else if (pairs.length > 0) {
      // Git's config may hold a token in a remote's URL.
      const isPrivate = inGitFolder(root, path)
        ? !path.endsWith("info/exclude")
        : await rulesOf(root).isIgnored(path, false);
      sorted[isPrivate ? "ignored" : "shown"].push(...pairs);
    }
  }
  sorted.notes.push(...gitNotes(store, inGit, first));
  for (const [isNew, group] of Map.groupBy(summed, ([, { isNew }]) => isNew)) {
    const files = group.reduce((sum, [, each]) => sum + each.files, 0);
    sorted.notes.push(
      `${isNew ? "new" : "deleted"}, with ${files} files in all: ${
        named(group.map(([path]) => `${path}/`))
      }`,
    );
  }
  return sorted;
}
