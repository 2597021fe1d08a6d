import { yieldIfDue } from "../../../lib/base/waiting.ts";
import { type Change, describeUncovered } from "../order/changes.ts";
import { gitFileOf } from "../order/git_state.ts";
import type { CheckpointLine } from "../order/session_log.ts";
import { named } from "../store/names.ts";
import { shownPath } from "../store/root.ts";
import type { Store } from "../store/store.ts";
import { type FilePair, filePatch, fileSummary } from "./patch.ts";
import { sortChanges } from "./sorting.ts";

const MAX_LENGTH = 1024 * 1024;
const TOTAL_MS = 3000;

function ownerNotes(changes: readonly Change[], workspace: string): string[] {
  const shared = changes.filter(({ others, root, path }) =>
    others.length > 0 && !gitFileOf(root, path)
  );
  return shared.length === 0 ? [] : [
    `others may have had a part in ${
      named(shared.map(({ root, path }) => shownPath(root, path, workspace)))
    }`,
  ];
}

function ignoredNotes(ignored: readonly FilePair[]): string[] {
  const groups = Map.groupBy(
    ignored,
    ({ before, after }) => !before ? "new" : after ? "changed" : "deleted",
  );
  return Array.from(
    groups,
    ([how, pairs]) =>
      `${how}, and not shown since git does not: ${named(pairs.map(({ path }) => path))}`,
  );
}

/** A unified diff, or as a `summary` a line for each file. Lines that start with # are notes. */
export async function diffText(
  store: Store,
  changes: readonly Change[],
  first: CheckpointLine,
  summary: boolean,
): Promise<string> {
  const { shown, ignored, notes } = await sortChanges(store, changes, first);
  const leads = {
    lost: "deleted, and not covered by undo,",
    changed: "changed, and not covered by undo,",
    new: "new, and not covered by undo,",
  };
  notes.push(
    ...ignoredNotes(ignored),
    ...describeUncovered(changes, first.workspace, leads),
    ...ownerNotes(changes, first.workspace),
  );
  const deadline = performance.now() + TOTAL_MS;
  let text = "";
  for (const [index, pair] of shown.entries()) {
    if (text.length > MAX_LENGTH || performance.now() > deadline) {
      notes.push(
        `the diff is cut short, without ${named(shown.slice(index).map(({ path }) => path))}`,
      );
      break;
    }
    text += (summary ? fileSummary : filePatch)(store, pair);
    await yieldIfDue();
  }
  return notes.map((note) => `# ${note}\n`).join("") + text;
}
