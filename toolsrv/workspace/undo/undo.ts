import { UserError } from "../../../lib/base/errors.ts";
import type { Result } from "../../../lib/protocol/operations.ts";
import { adoptChanges } from "../guards/guards.ts";
import { changesIn } from "../order/changes.ts";
import type { Participant } from "../order/participant.ts";
import type { Span } from "../order/session_log.ts";
import { extentOf, type Root } from "../store/root.ts";
import { TreeReader } from "../store/tree.ts";
import { planRoot, type RootUndo } from "./plan.ts";
import { restore } from "./restore.ts";

/** Takes back what the session `key` did in `span`. The caller holds the workspace's lock. */
export async function undoSpan(
  participant: Participant,
  span: Span,
  key: string,
  force: boolean,
): Promise<Result<"restore">> {
  const { workspace, sandbox } = participant;
  const { store } = workspace;
  const { first, last } = span;
  if (first.workspace !== sandbox.spec.workspace) {
    throw new UserError(
      `that checkpoint is of ${first.workspace}, and the workspace has moved since`,
    );
  }
  const plans: RootUndo[] = [];
  for (
    const [root, changes] of Map.groupBy(await changesIn(store, [span], key), ({ root }) => root)
  ) {
    const isThis = ({ target, only }: Root): boolean =>
      target === root.target && only === root.only;
    // Ahead of the snapshot, so that any change after it shows in a stamp.
    const probed = await Array.fromAsync(sandbox.files.tree(root.target).fetch(changes, true));
    const { tree } = await workspace.snapshot(
      sandbox.files,
      participant.roots.find(isThis) ?? root,
    );
    plans.push(
      await planRoot({
        store,
        root,
        changes,
        probes: new Map(probed.map(([{ path }, status]) => [path, status])),
        now: new TreeReader(store, tree),
        opened: new TreeReader(store, first.roots.find(isThis)?.tree),
        closed: new TreeReader(store, last.roots.find(isThis)?.tree),
        reachable: first.roots.map(extentOf),
        force,
      }),
    );
  }
  using _running = await participant.markRunning();
  return await adoptChanges(sandbox, () => restore(store, sandbox.files, first.workspace, plans));
}
