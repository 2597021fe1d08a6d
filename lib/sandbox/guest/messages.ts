/** What toolsrv tells a guest. The guest's answers, which are not trusted, are in `answers.ts`. */
import type { ProcessRequest } from "../../protocol/streams/messages.ts";
import type { ProcessSpec, TerminalSize } from "../../protocol/streams/process.ts";
import type { TreeRequest } from "./tree_messages.ts";

export interface GuestSettings {
  readonly workspace: string;
  readonly env: Readonly<Record<string, string>>;
  /** Written best effort, such as the git identity in the private home. */
  readonly seedFiles: Readonly<Record<string, string>>;
  /** The start fails unless the guest can read each of these. */
  readonly mustRead: readonly string[];
}

export interface TerminalRequest extends TerminalSize {
  readonly separateStderr?: boolean;
}

/** Names the PTY masters that the helper opened, for a guest that may not open any. */
export const TERMINALS_VARIABLE = "OLLIE_TERMINALS";
/** How many connections from tools a guest relays at once. */
export const MAX_ACCEPTED = 512;

/** Each gets one `done` or `failed`. */
export type GuestQuery =
  | { readonly op: "start"; readonly settings: GuestSettings }
  | { readonly op: "read"; readonly path: string; readonly offset: number; readonly length: number }
  | { readonly op: "write"; readonly path: string }
  | TreeRequest
  | { readonly op: "busy" }
  /** Whether a direct connection to this loopback port succeeds. */
  | { readonly op: "canary"; readonly port: number }
  /** Relays each connection to this loopback port as a stream with a negative id. */
  | { readonly op: "listen"; readonly port: number }
  | { readonly op: "killTree"; readonly stream: number }
  /** Asks every tool to end, and answers when they have or after `graceMs`. */
  | { readonly op: "terminate"; readonly graceMs: number };

/** About the stream that the frame's id names. None gets a direct answer. */
export type GuestStreamRequest =
  | { readonly op: "spawn"; readonly spec: ProcessSpec; readonly terminal?: TerminalRequest }
  /** A socket's stream sends `exit` when its peer has no more to say. */
  | { readonly op: "dial"; readonly port: number }
  | ProcessRequest;

export type GuestRequest = (GuestQuery | GuestStreamRequest) & { readonly id: number };

/** Names the descriptor of the guest's own `oom_score_adj`, when a helper lent it one. */
export const OOM_SCORE_VARIABLE = "OLLIE_GUEST_OOM_SCORE";
