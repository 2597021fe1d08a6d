import { withActivity } from "./activity.ts";
import type { Participant } from "./participant.ts";
import { type CheckpointLine, isCheckpoint, SessionLog } from "./session_log.ts";

/** Adds to the open turn of `key` the trees that were granted since it began, before they change. */
export async function coverNewRoots(participant: Participant, key: string): Promise<void> {
  const { workspace, roots, sandbox } = participant;
  if (!await withActivity(({ views }) => views.some(({ turns }) => turns.includes(key)))) return;
  const log = new SessionLog(workspace.store, key);
  const lacked = (opening?: CheckpointLine): typeof roots =>
    !opening?.opens
      ? []
      : roots.filter(({ target, only }) =>
        !opening.roots.some((root) => root.target === target && root.only === only)
      );
  if (lacked((await log.read()).findLast(isCheckpoint)).length === 0) return;
  await participant.exclusively(async () => {
    const added: CheckpointLine["roots"][number][] = [];
    for (const root of lacked((await log.read()).findLast(isCheckpoint))) {
      added.push({
        ...root,
        tree: (await workspace.snapshot(sandbox.files, root, { opens: key })).tree,
      });
    }
    const lines = await log.read();
    const opening = lines.findLast(isCheckpoint);
    await log.replace(
      lines.map((line) =>
        line === opening ? { ...opening, roots: [...opening.roots, ...added] } : line
      ),
    );
  });
}
