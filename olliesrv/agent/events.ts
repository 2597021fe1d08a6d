import type { ToolResult } from "../../lib/tools/tool.ts";
import type { AssistantMessage, ModelEvent, Usage } from "../providers/shared/model.ts";

/** A tool call under the id by which the tool host knows it. */
export interface PlannedCall {
  readonly id: string;
  readonly name: string;
  /** The JSON of an object. */
  readonly arguments: string;
  /** Why it cannot run. */
  readonly invalid?: string;
}

export type AgentEvent =
  | ModelEvent
  /** `ids` holds the tool host's id for each of the message's calls, in order. */
  | { type: "assistant"; message: AssistantMessage; usage: Usage; ids: string[] }
  | { type: "call"; call: PlannedCall }
  | { type: "result"; id: string; result: ToolResult }
  /** Words for the model that no user typed. */
  | { type: "note"; text: string };
