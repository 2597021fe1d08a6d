import { messageOf, UserError } from "../../lib/base/errors.ts";
import { SandboxRefused } from "../../lib/policy/controls.ts";
import type { SandboxClient } from "../../lib/toolclient/sandbox_client.ts";
import { failure } from "../../lib/tools/define_tool.ts";
import type { Tool, ToolResult } from "../../lib/tools/tool.ts";
import { onlyReads } from "../../lib/tools/tools.ts";
import type { AgentEvent, PlannedCall } from "./events.ts";

/** Ends the turn before its first change, which could not have been undone. */
export class NoCheckpoint extends UserError {
  constructor(cause: unknown) {
    super(`nothing ran, because the workspace could not be saved for undo: ${messageOf(cause)}`);
  }
}

export interface CallContext {
  readonly tools: readonly Tool[];
  readonly sandbox: SandboxClient;
  readonly signal: AbortSignal;
  redact?(text: string): string;
  emit(event: AgentEvent): void;
}

async function resultOf(
  call: PlannedCall,
  action: "run" | "recover",
  { tools, sandbox, signal, redact }: CallContext,
): Promise<ToolResult> {
  if (call.invalid !== undefined) return failure(call.invalid);
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) {
    const names = tools.map(({ name }) => name).join(", ");
    return failure(`There is no tool named ${JSON.stringify(call.name)}. Use one of: ${names}.`);
  }
  try {
    return await tool[action](JSON.parse(call.arguments), { sandbox, id: call.id, signal, redact });
  } catch (error) {
    const nothingRan = error instanceof SandboxRefused || error instanceof NoCheckpoint;
    if (nothingRan && action === "run") throw error;
    return failure(`outcome unknown: ${messageOf(error)}`);
  }
}

const MAX_PARALLEL = 8;

/** Groups adjacent calls to run in parallel, if all are read-only or all are subagents. */
function batchesOf(calls: readonly PlannedCall[]): PlannedCall[][] {
  const kind = ({ name }: PlannedCall): string | undefined =>
    onlyReads(name) ? "read" : name === "task" ? name : undefined;
  const batches: PlannedCall[][] = [];
  for (const call of calls) {
    const last = batches.at(-1);
    const joins = last && last.length < MAX_PARALLEL && kind(call) && kind(call) === kind(last[0]!);
    if (joins) last.push(call);
    else batches.push([call]);
  }
  return batches;
}

/**
 * Runs the calls and emits exactly one result for each, in order, also after a stop or a refusal.
 * A refusal is thrown only after every call has its result.
 */
export async function runCalls(
  calls: readonly PlannedCall[],
  context: CallContext,
): Promise<ToolResult[]> {
  const results: ToolResult[] = [];
  let refusal: unknown;
  const start = async (call: PlannedCall): Promise<ToolResult> => {
    if (refusal || context.signal.aborted) {
      return failure(`Not run: ${refusal ? "an earlier call was refused" : "the user stopped"}.`);
    }
    return await resultOf(call, "run", context).catch((error) => {
      refusal = error;
      return failure(`Not run: ${messageOf(error)}`);
    });
  };
  for (const batch of batchesOf(calls)) {
    for (const call of batch) context.emit({ type: "call", call });
    for (const [index, running] of batch.map(start).entries()) {
      const result = await running;
      context.emit({ type: "result", id: batch[index]!.id, result });
      results.push(result);
    }
  }
  if (refusal) throw refusal;
  return results;
}

/** Emits a result for each interrupted call, from the tool host's records. Repeats no effect. */
export async function recoverCalls(
  calls: readonly PlannedCall[],
  context: CallContext,
): Promise<ToolResult[]> {
  const results: ToolResult[] = [];
  for (const call of calls) {
    const result = await resultOf(call, "recover", context);
    context.emit({ type: "result", id: call.id, result });
    results.push(result);
  }
  return results;
}
