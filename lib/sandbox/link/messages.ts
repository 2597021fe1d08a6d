/** What toolsrv tells a guest. The guest's answers, which are not trusted, are in `answers.ts`. */
import type { ExecSpec } from "../contract.ts";

/** How much of a stream may be on its way before the receiver gives credit for more. */
export const WINDOW_BYTES = 2 * 1024 * 1024;
/** The most that one frame of a stream carries, and that a tool's pipe is grown to hold. */
export const CHUNK_BYTES = 1024 * 1024;
/** Against the window, output counts as at least this much, so that a flood of tiny frames ends. */
export const MIN_FRAME_COST = 256;

export interface GuestSettings {
  readonly workspace: string;
  readonly env: Readonly<Record<string, string>>;
  /** Written best effort, such as the git identity in the private home. */
  readonly seedFiles: Readonly<Record<string, string>>;
}

/** Each gets one `done` or `failed`. */
export type Request =
  | { readonly op: "start"; readonly settings: GuestSettings }
  | { readonly op: "read"; readonly path: string; readonly offset: number; readonly length: number }
  | { readonly op: "write"; readonly path: string }
  | { readonly op: "busy" }
  | { readonly op: "killTree"; readonly stream: number }
  /** Asks every tool to end, and answers when they have or after `graceMs`. */
  | { readonly op: "terminate"; readonly graceMs: number };

/** About the stream that the frame's id names. None gets a direct answer. */
export type StreamOrder =
  | { readonly op: "spawn"; readonly spec: ExecSpec }
  | { readonly op: "input" }
  | { readonly op: "endInput" }
  | { readonly op: "credit"; readonly bytes: number }
  | { readonly op: "signal"; readonly signal: "SIGINT" | "SIGTERM" | "SIGHUP" | "SIGQUIT" };

export type Order = (Request | StreamOrder) & { readonly id: number };
