import { UserError } from "../../lib/base/errors.ts";
import { FileError } from "../../lib/protocol/errors.ts";
import type { Result } from "../../lib/protocol/operations.ts";
import type {
  FetchedStatus,
  GuestTree,
  TreeChange,
} from "../../lib/sandbox/guest/tree_messages.ts";
import type { Change, TreeDiff } from "./changes.ts";
import { named, quoted } from "./notices.ts";
import { type ReplacedFile, setAside } from "./set_aside.ts";
import { type Covered, hashOf, pathIn, type Store } from "./store.ts";

interface Step extends Change {
  readonly now: FetchedStatus;
}

const isFolder = (entry?: { kind: string }): boolean => entry?.kind === "folder";

/** The paths that no step removes, inside folders that must be replaced by a file. */
async function occupied(tree: GuestTree, steps: readonly Step[]): Promise<string[]> {
  const replaced = new Set<string>();
  for (const { path, before, now } of steps) {
    const parent = path.slice(0, Math.max(path.lastIndexOf("/"), 0));
    if (isFolder(now) && !isFolder(before) && (before || replaced.has(parent))) replaced.add(path);
  }
  const removed = new Set(steps.map(({ path }) => path));
  const strays: string[] = [];
  for await (const [{ path }, listed] of tree.list(Array.from(replaced, (path) => ({ path })))) {
    const inside = typeof listed === "string" ? [""] : listed.entries.map(({ name }) => name);
    for (const name of inside) {
      if (!removed.has(pathIn(path, name))) strays.push(pathIn(path, name));
    }
  }
  return strays;
}

/** Returns the steps still needed. Throws unless all can be done without losing anything. */
async function plan(
  store: Store,
  tree: GuestTree,
  { covered: changes, displaced }: TreeDiff,
): Promise<Step[]> {
  const steps: Step[] = [];
  const conflicts: string[] = [];
  const refused: string[] = [];
  const changing = new Set(changes.map(({ path }) => path));
  for await (const [change, { data, ...now }] of tree.fetch(changes, { probe: true })) {
    const { path, before, after } = change;
    const hash = hashOf(data);
    const is = (entry?: Covered): boolean =>
      entry
        ? entry.kind === now.kind && entry.mode === now.mode &&
          (isFolder(entry) || entry.hash === hash)
        : now.kind === "absent";
    // A protected path is read-only to tools, so no tool made its change.
    if (is(before) || now.refusal === "EROFS") continue;
    const source = displaced.get(now.origin);
    if (source !== undefined) {
      throw new UserError(
        `nothing was undone, because ${quoted(path)} is the only copy of ${
          quoted(source)
        }, which undo does not cover; move it back, and try again`,
      );
    }
    // The state that an interrupted restore leaves.
    const halfway = isFolder(before) !== isFolder(after) &&
      (now.kind === "absent" || (isFolder(before) && isFolder(now)));
    const blocked = now.barrier !== undefined && !changing.has(now.barrier);
    if (blocked || !(is(after) || halfway)) conflicts.push(path);
    else if (now.refusal) refused.push(path);
    else steps.push({ ...change, now });
  }
  const changed = [...new Set([...conflicts, ...await occupied(tree, steps)])];
  if (changed.length > 0) {
    throw new UserError(
      `nothing was undone, because ${
        named(changed)
      } changed again after the turn; put back or move away the later change, and try again`,
    );
  }
  if (refused.length > 0) {
    throw new UserError(
      `nothing was undone, because tools cannot write the folder of ${
        named(refused)
      }; check its mode and the policy, and try again`,
    );
  }
  for (const { before } of steps) if (before && !isFolder(before)) store.get(before.hash);
  return steps;
}

/** The content that a step removes or overwrites. `plan` checked that it still matches `after`. */
function replacedBy({ path, before, after, now }: Step): ReplacedFile[] {
  if (!after || isFolder(after) || now.kind !== after.kind) return [];
  return before?.kind === after.kind && before.hash === after.hash ? [] : [{ ...after, path }];
}

/** Reverts `changes`. Returns how many files and links changed, and where the old ones are kept. */
export async function restore(
  store: Store,
  tree: GuestTree,
  workspace: string,
  changes: TreeDiff,
): Promise<Result<"restore">> {
  const steps = await plan(store, tree, changes);
  const replaced = steps.flatMap(replacedBy);
  const kept = replaced.length > 0 ? await setAside(store, workspace, replaced) : undefined;
  const apply = (
    { path, now }: Step,
    to: TreeChange["to"],
    mode = 0,
    data?: Uint8Array,
  ): Promise<void> =>
    tree.change({ path, to, mode, replaces: now.stamp }, data).catch((error) => {
      if (!(error instanceof FileError)) throw error;
      throw new UserError(
        `undo stopped part-way, at ${
          quoted(path)
        }: ${error.message}; mend that, and try again to finish` +
          (kept ? `. What it has removed or overwritten is in ${kept}` : ""),
      );
    });
  for (const step of steps.toReversed()) {
    const { before, now } = step;
    if (now.kind !== "absent" && (!before || isFolder(before) !== isFolder(now))) {
      await apply(step, "absent");
    }
  }
  for (const step of steps) {
    if (!step.before) continue;
    const { kind, mode, hash } = step.before;
    if (kind === "folder") await apply(step, kind, mode | 0o700);
    else await apply(step, kind, mode, store.get(hash));
  }
  // A read-only folder gets its mode once it is filled.
  for (const step of steps.toReversed()) {
    const { before } = step;
    if (before?.kind === "folder" && (before.mode & 0o700) !== 0o700) {
      await apply(step, "folder", before.mode);
    }
  }
  const files =
    steps.filter(({ before, after }) => [before, after].some((entry) => entry && !isFolder(entry)))
      .length;
  return { files, kept };
}
