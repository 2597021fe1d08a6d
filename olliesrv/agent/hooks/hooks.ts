import { messageOf } from "../../../lib/base/errors.ts";
import type { HookContext } from "./run_command.ts";
import { entriesFor, type HookEvent } from "./table.ts";

export type { HookEvent };

export interface HookOutcome {
  readonly added: string;
  readonly blocked?: string;
  readonly problems: string[];
}

const SHOWN_STDERR = 1000;

/** Runs the event's hooks in order, until one blocks. Never throws. */
export async function runHooks(
  table: unknown,
  event: HookEvent,
  payload: Record<string, unknown>,
  context: HookContext,
): Promise<HookOutcome> {
  const added: string[] = [];
  const problems: string[] = [];
  const outcome = (blocked?: string): HookOutcome => ({
    added: added.join("\n"),
    ...(blocked !== undefined && { blocked }),
    problems,
  });
  for (const entry of entriesFor(table, event, String(payload.tool))) {
    try {
      if ("fault" in entry) throw new Error(entry.fault);
      const { runCommand } = await import("./run_command.ts");
      const input = `${JSON.stringify({ event, ...payload })}\n`;
      const { code, stdout, stderr } = await runCommand(entry.hook, input, context);
      if (code === 2) return outcome(stderr || `${entry.place} gave no reason`);
      if (code !== 0) {
        throw new Error(`exit code ${code}${stderr && `: ${stderr.slice(-SHOWN_STDERR)}`}`);
      }
      if (stdout) added.push(stdout);
    } catch (error) {
      if (context.signal.aborted) {
        return outcome(event === "preTool" ? "the user stopped" : undefined);
      }
      const problem = `${entry.place}: ${messageOf(error)}`;
      problems.push(problem);
      // Fail closed: a broken preTool hook blocks the call.
      if (event === "preTool") return outcome(`a hook that guards this call is broken. ${problem}`);
    }
  }
  return outcome();
}
