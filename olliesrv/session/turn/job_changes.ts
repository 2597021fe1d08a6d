/**
 * What changes after a turn while its background jobs still run. That may be a job's work or the
 * user's own, so `undo` takes it back only by force.
 */
import { UserError } from "../../../lib/base/errors.ts";
import type { SandboxClient } from "../../../lib/toolclient/sandbox_client.ts";
import type { PastTurn } from "../journal/history.ts";
import type { TurnContext } from "./context.ts";

export const JOB_CHANGES =
  "changed after the turn, while its background jobs ran; yours too, if you made any";

/** Takes a checkpoint of what has changed so far, if jobs have run since the last one. */
export async function noteJobChanges({ writer, sandbox, stop }: TurnContext): Promise<void> {
  const from = writer.history.jobsSince;
  if (from === undefined) return;
  const { id, warnings, hasJobs } = await sandbox.checkpoint("after", stop);
  writer.append({ type: "jobs", span: [from, id], since: hasJobs ? id : undefined });
  for (const text of warnings) writer.append({ type: "notice", text });
}

export async function jobDiff(
  { jobSpans }: PastTurn,
  sandbox: SandboxClient,
  summary: boolean,
  signal?: AbortSignal,
): Promise<string> {
  return jobSpans ? await sandbox.diff(jobSpans, summary, signal) : "";
}

/** Returns what the undo of `turn` leaves. Its first try is refused, so that the user can choose. */
export async function jobChangesLeft(turn: PastTurn, sandbox: SandboxClient): Promise<string[]> {
  const lines = (await jobDiff(turn, sandbox, true)).split("\n").filter(Boolean);
  if (lines.length === 0) return [];
  const list = lines.slice(0, 8).join(", ") + (lines.length > 8 ? ", and more" : "");
  if (turn.warnedOfJobs) return [`it left what changed after the turn: ${list}`];
  turn.warnedOfJobs = true;
  throw new UserError(
    `nothing was undone yet: files changed after turn ${turn.turn}, while its background jobs ran, ` +
      `and some may be your own work: ${list}. \`undo force\` takes those back too, and keeps a ` +
      "copy. A second `undo` leaves them for good",
  );
}
