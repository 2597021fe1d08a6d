/** toolsrv's requests to a guest. The guest's answers, which are untrusted, are in `answers.ts`. */
import type { ProcessRequest } from "../../protocol/streams/messages.ts";
import type { ProcessSpec, TerminalSize } from "../../protocol/streams/process.ts";
import type { Seed } from "../grants/spec.ts";
import type { TreeRequest } from "./tree_messages.ts";

export interface GuestSettings {
  readonly workspace: string;
  /** Where commands and relative paths start, for as long as it exists. */
  readonly dir: string;
  readonly env: Readonly<Record<string, string>>;
  readonly seeds: readonly Seed[];
  /** The start fails unless the guest can read each of these. */
  readonly mustRead: readonly string[];
}

export interface TerminalRequest extends TerminalSize {
  readonly separateStderr?: boolean;
}

/** Lists the PTY masters that the helper opened for a guest that cannot open its own. */
export const TERMINALS_VARIABLE = "OLLIE_TERMINALS";
/** The most connections from tools that a guest relays at once. */
export const MAX_ACCEPTED = 512;
/** The most names that a guest asks about at once. */
export const MAX_LOOKUPS = 64;

/** The requests that get exactly one `done` or `failed` answer. */
export type GuestQuery =
  | { readonly op: "start"; readonly settings: GuestSettings }
  | { readonly op: "read"; readonly path: string; readonly offset: number; readonly length: number }
  | { readonly op: "write"; readonly path: string }
  | TreeRequest
  | { readonly op: "busy" | "hasJobs" }
  /** Whether a direct connection to this loopback port succeeds. */
  | { readonly op: "canary"; readonly port: number }
  /** Relays each connection to this loopback port as a stream with a negative id. */
  | { readonly op: "listen"; readonly port: number; readonly address?: string }
  /** Serves DNS on the loopback, by a `lookup` for each query. */
  | { readonly op: "serveNames" }
  /** Gives each of these files a copy of its own. Answers with the number that it could not. */
  | { readonly op: "separate"; readonly paths: readonly string[] }
  | { readonly op: "killTree"; readonly stream: number }
  /** Sends SIGTERM to every tool, and answers when all have exited or after `graceMs`. */
  | { readonly op: "terminate"; readonly graceMs: number };

/** The requests about the stream with the frame's id. They get no direct answer. */
export type GuestStreamRequest =
  | { readonly op: "spawn"; readonly spec: ProcessSpec; readonly terminal?: TerminalRequest }
  /** A socket's stream sends `exit` when it reads EOF from its peer. */
  | { readonly op: "dial"; readonly port: number }
  /** Answers the `lookup` with this id. With no address, there is no such name. */
  | { readonly op: "resolved"; readonly address?: string }
  | ProcessRequest;

export type GuestRequest = (GuestQuery | GuestStreamRequest) & { readonly id: number };

/** Holds a descriptor of the guest's `oom_score_adj`, when the helper opened one for it. */
export const OOM_SCORE_VARIABLE = "OLLIE_GUEST_OOM_SCORE";
