/**
 * Takes back the refs that a turn moved, one by one. It serves when git has since moved refs between
 * their own files and `packed-refs`, so that restoring those files would also touch other refs.
 */
import { toBytes } from "../../../lib/base/bytes.ts";
import { type Change, isSameEntry } from "../order/changes.ts";
import { gitFileOf, GitRefs, refMoves, refsAround } from "../order/git_state.ts";
import { isCovered, isFolderEntry, TreeReader } from "../store/tree.ts";
import type { GitUndo } from "./git_undo.ts";
import type { Restoration, RootState } from "./plan.ts";

export interface RefUndo {
  /** The changes that this stands in for. */
  readonly handled: Set<Change>;
  readonly restorations: Restoration[];
  readonly changedAgain: string[];
  readonly shared: Change[];
}

function withoutRefs(packed: string, names: ReadonlySet<string>): string {
  return packed.replace(/^[0-9a-f]+ (.+)\n(\^.*\n)?/gm, (row, name) => names.has(name) ? "" : row);
}

export async function planRefs(state: RootState, git: GitUndo): Promise<RefUndo> {
  const { store, root, now, opened, force } = state;
  const plan: RefUndo = { handled: new Set(), restorations: [], changedAgain: [], shared: [] };
  const present = new GitRefs(store, (path) => now.entry(path));
  const texts = new Map<string, string | undefined>();
  const refChanges = state.changes.filter(({ path, before, after }) => {
    const file = gitFileOf(root, path);
    return file && file.folder === file.common && /^(packed-refs$|refs\/)/.test(file.name) &&
      opened.entry(`${file.common}HEAD`) && !isFolderEntry(before ?? after);
  });
  for (
    const [common, changes] of Map.groupBy(refChanges, ({ path }) => gitFileOf(root, path)!.common)
  ) {
    const packedPath = `${common}packed-refs`;
    const packing = changes.find(({ path }) => path === packedPath);
    const isAsLeft = (
      { path, before, after }: Change,
    ): boolean =>
      [before, after].some((entry) => isSameEntry(store, root, path, now.entry(path), entry));
    const wasAsNow = ({ tree }: Change): boolean =>
      isSameEntry(
        store,
        root,
        packedPath,
        now.entry(packedPath),
        new TreeReader(store, tree).entry(packedPath),
      );
    if (changes.every(packing ? isAsLeft : wasAsNow)) continue;

    for (const change of changes) plan.handled.add(change);
    const moves = changes.flatMap((change) => {
      const [before, after] = refsAround(store, changes, new TreeReader(store, change.tree));
      return refMoves([gitFileOf(root, change.path)!], before, after).map((move) => ({
        ...move,
        change,
        before,
      }));
    });
    const removed = new Set<string>();
    for (const { ref, from, to, change, before } of moves) {
      const path = common + ref.name;
      const rule = git.ruleFor({ ...change, path });
      const [value, isShared] = [present.value(ref), change.others.length > 0];
      if (
        value === from || rule === "leave" || (rule === "scratch" && (value !== to || isShared))
      ) continue;
      if (value !== to && !force) plan.changedAgain.push(path);
      else if (isShared && !force) plan.shared.push({ ...change, path });
      texts.set(path, from && (before.text(path) ?? `${from}\n`));
      if (!from && present.packed(common).has(ref.name)) removed.add(ref.name);
    }
    if (removed.size > 0) texts.set(packedPath, withoutRefs(present.text(packedPath)!, removed));
  }
  for (const [path, text] of texts) {
    const entry = now.entry(path);
    if (!entry && !text) continue;
    const hash = text && await store.transaction(() => store.put(toBytes(text)));
    const to = hash ? { kind: "file" as const, mode: 0o644, hash } : undefined;
    plan.restorations.push({
      path,
      to,
      now: isCovered(entry) ? entry : undefined,
      stamp: await state.stampOf(path),
    });
  }
  return plan;
}
