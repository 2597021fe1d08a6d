import type { Denial } from "../protocol/reports.ts";
import type { SandboxClient } from "../toolclient/sandbox_client.ts";
import type { FileChange } from "./file_change.ts";

export interface ToolContext {
  readonly sandbox: SandboxClient;
  /** Minted and journaled by the caller, for the one exec or write that this call may make. */
  readonly id: string;
  /** Stops the call, which then kills what it started and returns the output so far. */
  readonly signal: AbortSignal;
}

export interface Image {
  readonly mediaType: string;
  /** In base64. */
  readonly data: string;
}

/** A tool's failure is data for the model. Only `SandboxRefused` is thrown. */
export interface ToolResult {
  readonly text: string;
  readonly isError: boolean;
  /** For a model that can see. `text` must make sense without them. */
  readonly images?: readonly Image[];
  /** Set when a command ran to its end. */
  readonly exitCode?: number;
  /** A command's output alone, without the notes that `text` adds. */
  readonly output?: string;
  readonly change?: FileChange;
  /** For the user; the text tells the model. */
  readonly notices?: readonly string[];
  /** What the sandbox refused. For the user too. */
  readonly denials?: readonly Denial[];
  /** `job` may still read this id's output, so the caller must not acknowledge it. */
  readonly keepsRecord?: boolean;
  /** The command was to be killed, and may still be running. */
  readonly stopUnconfirmed?: boolean;
}

export interface Tool {
  readonly name: string;
  readonly description: string;
  /** JSON Schema of an object. */
  readonly parameters: Readonly<Record<string, unknown>>;
  /** `args` as `run` will read them, so that a guard sees one spelling. */
  mend?(args: unknown): unknown;
  /** Checks `args` itself. */
  run(args: unknown, context: ToolContext): Promise<ToolResult>;
  /** The result of a call that a crash interrupted. It only attaches, so nothing runs twice. */
  recover(args: unknown, context: ToolContext): Promise<ToolResult>;
}
