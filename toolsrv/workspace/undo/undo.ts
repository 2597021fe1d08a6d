import { join } from "node:path";
import { UserError } from "../../../lib/base/errors.ts";
import type { Result } from "../../../lib/protocol/operations.ts";
import { adoptChanges } from "../guards/guards.ts";
import { changesIn } from "../order/changes.ts";
import type { Participant } from "../order/participant.ts";
import type { Span } from "../order/session_log.ts";
import { extentOf, type Root } from "../store/root.ts";
import { TreeReader } from "../store/tree.ts";
import { LockedPaths } from "./locked_paths.ts";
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
  await using onFailure = new AsyncDisposableStack();
  const plans: RootUndo[] = [];
  for (const [root, made] of Map.groupBy(await changesIn(store, [span], key), ({ root }) => root)) {
    const isThis = ({ target, only }: Root): boolean =>
      target === root.target && only === root.only;
    const tree = sandbox.files.tree(root.target);
    const probe = async (paths: readonly { path: string }[]) =>
      (await Array.fromAsync(tree.fetch(paths, true))).map(([{ path }, status]) =>
        // A guard by name counts as a read-only mount does.
        [
          path,
          sandbox.closesByName(join(root.source, path)) ? { ...status, refusal: "EROFS" } : status,
        ] as const
      );
    const locked = onFailure.adopt(new LockedPaths(tree, made), (each) => each.lockAgain());
    await locked.unlock();
    // Ahead of the snapshot, so that any change after it shows in a stamp.
    const probes = new Map(await probe(made));
    const scanned = await workspace.snapshot(sandbox.files, participant.roots.find(isThis) ?? root);
    const now = new TreeReader(store, scanned.tree);
    const changes = await locked.opened(store, now);
    for (const [path, status] of await probe(changes.filter(({ path }) => !probes.has(path)))) {
      probes.set(path, status);
    }
    plans.push(
      await planRoot({
        ...{ store, root, changes, probes, now, force },
        stampOf: async (path) => (await probe([{ path }]))[0]![1].stamp,
        opened: new TreeReader(store, first.roots.find(isThis)?.tree),
        closed: new TreeReader(store, last.roots.find(isThis)?.tree),
        reachable: first.roots.map(extentOf),
      }),
    );
  }
  using _running = await participant.markRunning();
  const result = await adoptChanges(
    sandbox,
    () => restore(store, sandbox.files, first.workspace, plans),
  );
  onFailure.move();
  return result;
}
