import { messageOf } from "../../lib/host/errors.ts";
import { SandboxRefused } from "../../lib/sandbox/controls.ts";
import type { Workspace } from "../../lib/toolclient/workspace.ts";
import type { Tool, ToolResult } from "../../lib/tools/tool.ts";
import type { AgentEvent, PlannedCall } from "./events.ts";

export interface Toolbox {
  readonly tools: readonly Tool[];
  readonly workspace: Workspace;
  readonly signal: AbortSignal;
  emit(event: AgentEvent): void;
}

const failure = (text: string): ToolResult => ({ text, isError: true });

async function resultOf(
  call: PlannedCall,
  action: "run" | "recover",
  { tools, workspace, signal }: Toolbox,
): Promise<ToolResult> {
  if (call.invalid !== undefined) return failure(call.invalid);
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) {
    const names = tools.map(({ name }) => name).join(", ");
    return failure(`There is no tool named ${JSON.stringify(call.name)}. Use one of: ${names}.`);
  }
  try {
    return await tool[action](JSON.parse(call.arguments), { workspace, id: call.id, signal });
  } catch (error) {
    if (error instanceof SandboxRefused && action === "run") throw error;
    return failure(`outcome unknown: ${messageOf(error)}`);
  }
}

/**
 * Runs the calls in order and emits exactly one result for each, also after a stop or a refusal.
 * A refused sandbox is thrown once all have theirs.
 */
export async function runCalls(
  calls: readonly PlannedCall[],
  toolbox: Toolbox,
): Promise<ToolResult[]> {
  const results: ToolResult[] = [];
  let refusal: unknown;
  for (const call of calls) {
    toolbox.emit({ type: "call", call });
    let result = failure(`Not run: ${refusal ? "the sandbox was refused" : "the user stopped"}.`);
    if (!refusal && !toolbox.signal.aborted) {
      result = await resultOf(call, "run", toolbox).catch((error) => {
        refusal = error;
        return failure(`Not run: ${messageOf(error)}`);
      });
    }
    toolbox.emit({ type: "result", id: call.id, result });
    results.push(result);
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
