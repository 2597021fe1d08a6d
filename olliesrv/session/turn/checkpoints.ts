/** The checkpoints before and after a turn, and `diff` and `undo`, which use them. */
import { messageOf, UserError } from "../../../lib/base/errors.ts";
import { SandboxRefused } from "../../../lib/policy/controls.ts";
import type { SandboxClient } from "../../../lib/toolclient/sandbox_client.ts";
import type { History, PastTurn } from "../journal/history.ts";
import type { TurnContext } from "./context.ts";

/** How long a stopped turn waits for its checkpoint, in case the link is dead or tools frozen. */
const AFTER_STOP_MS = 2000;
/** How long recovery and `undo` wait for an interrupted turn's missing checkpoint. */
const LATE_CHECKPOINT_MS = 30_000;

export class TurnCheckpoints {
  #opened: Promise<boolean> | undefined;

  constructor(private readonly context: TurnContext) {}

  /** Call before anything that may change a file. A read-only turn thus takes no checkpoint. */
  async open(): Promise<void> {
    // The parent's checkpoints cover a subagent's changes.
    if (this.context.writer.history.lineage.length > 0) return;
    await (this.#opened ??= this.#take("before", this.context.stop));
  }

  async close(): Promise<void> {
    if (!await this.#opened?.catch(() => false)) return;
    const { stop } = this.context;
    const late = new AbortController();
    const countDown = (): void => {
      AbortSignal.timeout(AFTER_STOP_MS).onabort = () => late.abort(new Error("it did not answer"));
    };
    if (stop.aborted) countDown();
    else stop.addEventListener("abort", countDown);
    await this.#take("after", late.signal);
  }

  async #take(edge: "before" | "after", signal: AbortSignal): Promise<boolean> {
    const { sandbox, writer } = this.context;
    const taken = await sandbox.checkpoint(signal).catch((error) => {
      if (error instanceof SandboxRefused && edge === "before") throw error;
      const loss = edge === "before" ? "has no diff or undo" : "counts as cut short";
      const text = `no checkpoint was taken, so this turn ${loss}: ${messageOf(error)}`;
      return { id: undefined, notices: [text] };
    });
    // A turn that is stopped this early runs no tool, so it needs no checkpoint.
    if (edge === "before" && signal.aborted) return false;
    writer.append({ type: "checkpoint", edge, id: taken.id });
    for (const text of taken.notices) {
      if (!writer.history.reportedProblems.has(text)) writer.append({ type: "problem", text });
    }
    return taken.id !== undefined;
  }
}

/** The turn's two checkpoint ids, or undefined if it changed no file. Throws if one is missing. */
function spanOf({ turn, acted, before, after }: PastTurn): [string, string] | undefined {
  if (!acted) return undefined;
  if (before && after) return before === after ? undefined : [before, after];
  throw new UserError(`turn ${turn} has no checkpoint, so what it changed is not known`);
}

const cutShort = (turn: number): string =>
  `turn ${turn} was cut short and closed later, so all that changed in between counts as its own, ` +
  "yours too";

const isUnclosed = (turn: PastTurn | undefined): boolean => !!turn?.before && !turn.after;

/** Takes the last turn's `after` checkpoint, if an interruption left it without one. */
export async function closeLate({ writer, sandbox, stop }: TurnContext): Promise<void> {
  if (!isUnclosed(writer.history.past.at(-1))) return;
  const { id } = await sandbox.checkpoint(
    AbortSignal.any([stop, AbortSignal.timeout(LATE_CHECKPOINT_MS)]),
  );
  writer.append({ type: "checkpoint", edge: "after", id, late: true });
}

/** The last ended turn's diff. Takes no checkpoint, since that would evict an older one. */
export async function lastDiff(
  history: History,
  sandbox: SandboxClient,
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
  return (last.late ? `# ${cutShort(last.turn)}\n` : "") + await sandbox.diff(...span, signal);
}

/** Restores files before journaling. A restore is repeatable, so a crash in between is safe. */
export async function undo(context: TurnContext): Promise<void> {
  const { writer, sandbox } = context;
  const last = writer.history.past.at(-1);
  if (!last) throw new UserError("there is no turn to undo");
  if (writer.history.lineage.length > 0) {
    throw new UserError("undo a subagent's work in its parent");
  }
  await closeLate(context);
  const span = spanOf(last);
  if (span && last.late && !last.warned) {
    last.warned = true;
    const cause = cutShort(last.turn);
    throw new UserError(`nothing was undone yet: ${cause}. Read diff, and undo again to go ahead`);
  }
  const { files, kept } = span ? await sandbox.restore(...span) : { files: 0 };
  writer.append({ type: "undone", turn: last.turn, files });
  if (kept === undefined) return;
  const { remote } = writer.history.request;
  const text = `what undo removed or overwrote is in ${kept}${remote ? ` on ${remote.host}` : ""}` +
    ", under the same paths; to get a file back, move it from there into the workspace";
  writer.append({ type: "notice", text });
}
