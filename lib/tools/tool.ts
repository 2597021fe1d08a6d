import type { Denial } from "../protocol/reports.ts";
import type { SandboxClient } from "../toolclient/sandbox_client.ts";
import type { FileChange } from "./file_change.ts";

export interface ToolContext {
  readonly sandbox: SandboxClient;
  /** The id of the one exec or write that this call may make. The caller has journaled it. */
  readonly id: string;
  /** On abort, the tool kills what it started and returns the output so far. */
  readonly signal: AbortSignal;
  /** Applied to a result before the model sees it: puts `[key]` for each key of the session. */
  redact?(text: string): string;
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
  /** Sent only to models that accept images, so `text` must make sense without them. */
  readonly images?: readonly Image[];
  /** Set when a command exited without being killed. */
  readonly exitCode?: number;
  /** A command's output alone, without the notes that `text` adds. */
  readonly output?: string;
  readonly change?: FileChange;
  /** Messages for the user. The model gets them in `text`. */
  readonly notices?: readonly string[];
  /** What the sandbox refused. Also shown to the user. */
  readonly denials?: readonly Denial[];
  /** `job` may still read this id's output, so the caller must not acknowledge it. */
  readonly keepsRecord?: boolean;
  /** The tool host did not confirm the kill, so the command may still be running. */
  readonly stopUnconfirmed?: boolean;
}

export interface Tool {
  readonly name: string;
  readonly description: string;
  /** JSON Schema of an object. */
  readonly parameters: Readonly<Record<string, unknown>>;
  /** Normalises `args` as `run` will, so that a preTool hook sees the canonical names. */
  normalize?(args: unknown): unknown;
  /** `args` is unvalidated: the tool must check it. */
  run(args: unknown, context: ToolContext): Promise<ToolResult>;
  /** Fetches the result of a call that a crash interrupted. Must not repeat any side effect. */
  recover(args: unknown, context: ToolContext): Promise<ToolResult>;
}
