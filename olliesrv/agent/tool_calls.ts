import { messageOf } from "../../lib/base/errors.ts";
import { SandboxRefused } from "../../lib/policy/controls.ts";
import type { SandboxClient } from "../../lib/toolclient/sandbox_client.ts";
import { failure } from "../../lib/tools/define_tool.ts";
import type { Tool, ToolResult } from "../../lib/tools/tool.ts";
import { onlyReads } from "../../lib/tools/tools.ts";
import type { AgentEvent, PlannedCall } from "./events.ts";

export interface Toolbox {
  readonly tools: readonly Tool[];
  readonly sandbox: SandboxClient;
  readonly signal: AbortSignal;
  emit(event: AgentEvent): void;
}

async function resultOf(
  call: PlannedCall,
  action: "run" | "recover",
  { tools, sandbox, signal }: Toolbox,
): Promise<ToolResult> {
  if (call.invalid !== undefined) return failure(call.invalid);
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) {
    const names = tools.map(({ name }) => name).join(", ");
    return failure(`There is no tool named ${JSON.stringify(call.name)}. Use one of: ${names}.`);
  }
  try {
    return await tool[action](JSON.parse(call.arguments), { sandbox, id: call.id, signal });
  } catch (error) {
    if (error instanceof SandboxRefused && action === "run") throw error;
    return failure(`outcome unknown: ${messageOf(error)}`);
  }
}

const MOST_AT_ONCE = 8;

/** Neighbours run together when all of them only read, or all are subagents. */
function batchesOf(calls: readonly PlannedCall[]): PlannedCall[][] {
  const kind = ({ name }: PlannedCall): string | undefined =>
    onlyReads(name) ? "read" : name === "task" ? name : undefined;
  const batches: PlannedCall[][] = [];
  for (const call of calls) {
    const last = batches.at(-1);
    const joins = last && last.length < MOST_AT_ONCE && kind(call) && kind(call) === kind(last[0]!);
    if (joins) last.push(call);
    else batches.push([call]);
  }
  return batches;
}

/**
 * Runs the calls and emits exactly one result for each, in order, also after a stop or a refusal.
 * A refused sandbox is thrown once all have theirs.
 */
export async function runCalls(
  calls: readonly PlannedCall[],
  toolbox: Toolbox,
): Promise<ToolResult[]> {
  const results: ToolResult[] = [];
  let refusal: unknown;
  const start = async (call: PlannedCall): Promise<ToolResult> => {
    if (refusal || toolbox.signal.aborted) {
      return failure(`Not run: ${refusal ? "the sandbox was refused" : "the user stopped"}.`);
    }
    return await resultOf(call, "run", toolbox).catch((error) => {
      refusal = error;
      return failure(`Not run: ${messageOf(error)}`);
    });
  };
  for (const batch of batchesOf(calls)) {
    for (const call of batch) toolbox.emit({ type: "call", call });
    for (const [index, running] of batch.map(start).entries()) {
      const result = await running;
      toolbox.emit({ type: "result", id: batch[index]!.id, result });
      results.push(result);
    }
  }
  if (refusal) throw refusal;
  return results;
}

/** Gives each interrupted call the result that the tool host kept. Starts nothing. */
export async function recoverCalls(
  calls: readonly PlannedCall[],
  toolbox: Toolbox,
): Promise<ToolResult[]> {
  const results: ToolResult[] = [];
  for (const call of calls) {
    const result = await resultOf(call, "recover", toolbox);
    toolbox.emit({ type: "result", id: call.id, result });
    results.push(result);
  }
  return results;
}
