/** A turn's two checkpoints, and the `diff` and `undo` that they make possible. */
import { messageOf, UserError } from "../../../lib/base/errors.ts";
import { SandboxRefused } from "../../../lib/policy/controls.ts";
import type { Workspace } from "../../../lib/toolclient/sandbox_client.ts";
import type { History, PastTurn } from "../journal/history.ts";
import type { TurnSetting } from "./context.ts";

/** A stop must not wait long for a dead link or a frozen sandbox. */
const AFTER_STOP_MS = 2000;
/** Nor must recovery or `undo`, for the checkpoint that a turn was cut short of. */
const LATE_CHECKPOINT_MS = 30_000;

export class TurnCheckpoints {
  #opened: Promise<boolean> | undefined;

  constructor(private readonly setting: TurnSetting) {}

  /** Call before anything that may change a file. A turn that only reads pays nothing. */
  async open(): Promise<void> {
    // A subagent's changes are its parent's.
    if (this.setting.recorder.history.lineage.length > 0) return;
    await (this.#opened ??= this.#take("before", this.setting.stop));
  }

  async close(): Promise<void> {
    if (!await this.#opened?.catch(() => false)) return;
    const { stop } = this.setting;
    const late = new AbortController();
    const countDown = (): void => {
      AbortSignal.timeout(AFTER_STOP_MS).onabort = () => late.abort(new Error("it did not answer"));
    };
    if (stop.aborted) countDown();
    else stop.addEventListener("abort", countDown);
    await this.#take("after", late.signal);
  }

  async #take(edge: "before" | "after", signal: AbortSignal): Promise<boolean> {
    const { workspace, recorder } = this.setting;
    const taken = await workspace.checkpoint(signal).catch((error) => {
      if (error instanceof SandboxRefused && edge === "before") throw error;
      const loss = edge === "before" ? "has no diff or undo" : "counts as cut short";
      const text = `no checkpoint was taken, so this turn ${loss}: ${messageOf(error)}`;
      return { id: undefined, notices: [text] };
    });
    // A turn that is stopped this early runs nothing.
    if (edge === "before" && signal.aborted) return false;
    recorder.record({ type: "checkpoint", edge, id: taken.id });
    for (const text of taken.notices) {
      if (!recorder.history.toldProblems.has(text)) recorder.record({ type: "problem", text });
    }
    return taken.id !== undefined;
  }
}

/** Undefined when the turn ran nothing that could change a file. */
function spanOf({ turn, acted, before, after }: PastTurn): [string, string] | undefined {
  if (!acted) return undefined;
  if (before && after) return before === after ? undefined : [before, after];
  throw new UserError(`turn ${turn} has no checkpoint, so what it changed is not known`);
}

const cutShort = (turn: number): string =>
  `turn ${turn} was cut short and closed later, so all that changed in between counts as its own, ` +
  "yours too";

const isUnclosed = (turn: PastTurn | undefined): boolean => !!turn?.before && !turn.after;

/** Gives the last turn the checkpoint that it was cut short of, if it was. */
export async function closeLate({ recorder, workspace, stop }: TurnSetting): Promise<void> {
  if (!isUnclosed(recorder.history.past.at(-1))) return;
  const { id } = await workspace.checkpoint(
    AbortSignal.any([stop, AbortSignal.timeout(LATE_CHECKPOINT_MS)]),
  );
  recorder.record({ type: "checkpoint", edge: "after", id, late: true });
}

/** It takes no checkpoint, since each one pushes an older out of the store. */
export async function lastDiff(
  history: History,
  workspace: Workspace,
  signal: AbortSignal,
): Promise<string> {
  const last = history.past.findLast(({ turn }) => turn !== history.openTurn);
  if (!last) return "";
  if (isUnclosed(last)) {
    throw new UserError(
      `turn ${last.turn} has no closing checkpoint. The first undo takes one, and changes no file`,
    );
  }
  const span = spanOf(last);
  if (!span) return "";
  return (last.late ? `# ${cutShort(last.turn)}\n` : "") + await workspace.diff(...span, signal);
}

/** The files come first: restoring can be repeated, so a crash in between loses nothing. */
export async function undo(setting: TurnSetting): Promise<void> {
  const { recorder, workspace } = setting;
  const last = recorder.history.past.at(-1);
  if (!last) throw new UserError("there is no turn to undo");
  if (recorder.history.lineage.length > 0) {
    throw new UserError("undo a subagent's work in its parent");
  }
  await closeLate(setting);
  const span = spanOf(last);
  if (span && last.late && !last.warned) {
    last.warned = true;
    const cause = cutShort(last.turn);
    throw new UserError(`nothing was undone yet: ${cause}. Read diff, and undo again to go ahead`);
  }
  const { files, kept } = span ? await workspace.restore(...span) : { files: 0 };
  recorder.record({ type: "undone", turn: last.turn, files });
  if (kept === undefined) return;
  const { remote } = recorder.history.request;
  const text = `what undo removed or overwrote is in ${kept}${remote ? ` on ${remote.host}` : ""}` +
    ", under the same paths; to get a file back, move it from there into the workspace";
  recorder.record({ type: "notice", text });
}
