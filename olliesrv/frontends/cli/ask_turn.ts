import type { Client } from "../../../lib/9p/client/client.ts";
import { ignore, UserError } from "../../../lib/base/errors.ts";
import { print, warn } from "../../../lib/cli/output.ts";
import { eventsFrom } from "../../client/events.ts";
import type { SessionEvent } from "../../session/journal/events.ts";
import type { TurnResult } from "../../session/journal/records.ts";
import type { Progress } from "./ask_progress.ts";

export interface Task {
  readonly session: string;
  readonly prompt: string;
  readonly keepJobs: boolean;
  /** Print events as JSON lines instead of progress. */
  readonly json: boolean;
  readonly progress: Progress;
  /** Cancels this turn and no other. `runTurn` still waits for the turn to end. */
  readonly stop: AbortSignal;
}

async function follow(
  events: AsyncIterable<SessionEvent>,
  turn: number,
  { progress, json }: Task,
): Promise<TurnResult> {
  let started = false;
  for await (const event of events) {
    const isOwn = "turn" in event && event.turn === turn;
    if (json && (isOwn || (started && !("turn" in event)))) print(JSON.stringify(event));
    if (isOwn) {
      if (event.type === "end") return event;
      if (event.type === "withdrawn") return { outcome: "stopped" };
      started = event.type === "start";
    } else if (started) progress.linesFor(event).forEach((line) => json || warn(line));
  }
  throw new UserError("the session was ended, or olliesrv stopped, before the turn was over");
}

/** Runs one prompt to the end of its own turn, showing progress on stderr. */
export async function runTurn(client: Client, task: Task): Promise<TurnResult> {
  const path = (file: string) => ["s", task.session, file];
  // Opened before submitting, since an open file survives a rename of the session.
  using events = client.file(path("events"));
  using ctl = client.file(path("ctl"), "write");
  if (task.stop.aborted) return { outcome: "stopped" };
  const { turn, offset, answer }: { turn?: number; offset: number; answer?: string } = JSON.parse(
    await client.request(path("submit"), task.prompt),
  );
  if (turn === undefined) return { outcome: "done", reply: answer };
  // A failed write is ignored: reading the events reports the lost connection.
  const cancel = () => void ctl.write(`cancel ${turn}\n`).catch(ignore);
  if (task.stop.aborted) cancel();
  task.stop.addEventListener("abort", cancel);
  const result = await follow(eventsFrom(events, offset), turn, task);
  if (!task.keepJobs) {
    await ctl.write("endjobs\n").catch((error) => warn(`:: jobs may be left: ${error.message}`));
  }
  return result;
}
