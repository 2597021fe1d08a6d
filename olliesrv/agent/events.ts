import type { ToolResult } from "../../lib/tools/tool.ts";
import type { AssistantMessage, ModelEvent, Usage } from "../providers/shared/model.ts";

/** A tool call, whose `id` is the one that the tool host uses, not the model's. */
export interface PlannedCall {
  readonly id: string;
  readonly name: string;
  /** A JSON object, as text. */
  readonly arguments: string;
  /** Why the call cannot run, if it is malformed. */
  readonly invalid?: string;
}

export type AgentEvent =
  | ModelEvent
  /** `ids` holds the tool host's id for each of the message's calls, in order. */
  | { type: "assistant"; message: AssistantMessage; usage: Usage; ids: string[] }
  | { type: "call"; call: PlannedCall }
  | { type: "result"; id: string; result: ToolResult }
  /** A message to the model that Ollie or a hook wrote, not the user. */
  | { type: "note"; text: string };
