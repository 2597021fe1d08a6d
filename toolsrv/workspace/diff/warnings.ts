import { basename, dirname } from "node:path";
import { type Change, describeUncovered } from "../order/changes.ts";
import type { CheckpointLine } from "../order/session_log.ts";
import { ACTIVATE } from "../scan/rebuildable.ts";
import { named } from "../store/names.ts";
import { shownPath } from "../store/root.ts";
import type { Store } from "../store/store.ts";
import { sortChanges } from "./sorting.ts";

/** Files that the user's shell or editor runs when it enters or opens the project. */
const RUN_ON_ENTRY =
  /(^|\/)(\.envrc|\.?mise(\.local)?\.toml|\.vscode\/(tasks|settings|launch)\.json|\.idea\/(workspace|watcherTasks)\.xml|\.nvim\.lua|\.exrc|\.dir-locals\.el)$/;

const isActivation = (path: string): boolean =>
  basename(dirname(path)) === ACTIVATE.folder && ACTIVATE.name.test(basename(path));

/** What the user should hear at the end of a turn, without having to read its diff. */
export async function turnWarnings(
  store: Store,
  changes: readonly Change[],
  first: CheckpointLine,
): Promise<string[]> {
  const mayMatter = changes.filter(({ path }) =>
    /(^|\/)HEAD$/.test(path) || RUN_ON_ENTRY.test(path)
  );
  const { ignored, lostRepositories } = await sortChanges(store, mayMatter, first);
  const runLater = [
    ...changes.filter(({ path, after }) => after && isActivation(path)).map(({ root, path }) =>
      shownPath(root, path, first.workspace)
    ),
    ...ignored.filter(({ path, after }) => after && RUN_ON_ENTRY.test(path)).map(({ path }) =>
      path
    ),
  ];
  return [
    ...lostRepositories.length > 0
      ? [`this turn deleted the git repository ${named(lostRepositories)}; undo brings it back`]
      : [],
    ...runLater.length > 0
      ? [
        `this turn wrote ${
          named(runLater)
        }, which your shell or editor runs outside the sandbox; read it first, or undo`,
      ]
      : [],
    ...describeUncovered(changes.filter(({ before }) => before), first.workspace, {
      lost: "this turn deleted, and undo cannot bring back,",
      changed: "this turn changed, and undo cannot take back,",
      new: "",
    }),
  ];
}
