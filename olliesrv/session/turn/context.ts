import type { SandboxClient } from "../../../lib/toolclient/sandbox_client.ts";
import type { Tool } from "../../../lib/tools/tool.ts";
import type { McpServers } from "../../agent/mcp/servers.ts";
import type { Usage } from "../../providers/shared/model.ts";
import type { JournalWriter } from "../journal/writer.ts";
import type { ModelAccess } from "./model_access.ts";

export type State = "idle" | "thinking" | "compacting" | "limitretry" | `calling: ${string}`;

/** A session's place among those that it started, and the one that started it. */
export interface Family {
  /** `task`, unless the session is as deep as they go. */
  tools(): Tool[];
  /** Throws when this session, or one above it, has spent its cap. */
  checkBudget(): void;
  /** Counts a request for each session above this one. */
  charge(usage: Usage): void;
}

/** What a session lends to one turn, or to one chore between turns. */
export interface TurnContext {
  /** The session's permanent id. */
  readonly id: string;
  readonly writer: JournalWriter;
  readonly sandbox: SandboxClient;
  readonly access: ModelAccess;
  readonly family: Family;
  /** The servers of this `mcpServers` table, which outlast the turn. */
  mcpServers(config: unknown): McpServers;
  /** The user's stop. It kills a running command. */
  readonly stop: AbortSignal;
  /** The session is closing, as at a shutdown. It ends a model request, and leaves a command alone. */
  readonly closing: AbortSignal;
  setState(state: State): void;
}
