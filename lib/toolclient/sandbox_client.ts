import type { HostFacts } from "../host/facts.ts";
import type {
  AttachOptions,
  Denial,
  ExecSession,
  ExecSpec,
  FileSlice,
  OutputSink,
  SandboxReport,
  Terminal,
  WriteOptions,
} from "../sandbox/contract/sandbox.ts";

export interface ExecRequest {
  /** A line for the sandbox's shell. */
  readonly command: string;
  /** toolsrv kills the whole tree after this long, whether or not the client is still there. */
  readonly timeoutMs?: number;
}

export type ExecState =
  | { readonly state: "running" }
  | { readonly state: "exited"; readonly code: number; readonly killedBy?: "timeout" | "stop" }
  | { readonly state: "lost"; readonly reason: string };

export interface OutputWindow {
  /** Where to start in the output. */
  readonly offset: number;
  readonly maxBytes: number;
  /** Also return up to this many of the last bytes, when `output` does not reach the end. */
  readonly tailBytes?: number;
  /** Answer when the exec has ended, or after this long. Absent: only when it has ended. */
  readonly waitMs?: number;
}

export interface ExecProgress {
  readonly status: ExecState;
  /** stdout and stderr together, from the window's offset. */
  readonly output: Uint8Array;
  /** The end of the output. It never overlaps `output`. */
  readonly tail: Uint8Array;
  /** How many bytes the spool holds. */
  readonly size: number;
  /** How many bytes came after the spool was full. */
  readonly dropped: number;
  /** What toolsrv has to tell user and model, such as that the sandbox was rebuilt. */
  readonly notices: readonly string[];
  /** What the sandbox refused since the last answer. */
  readonly denials: readonly Denial[];
}

/** What toolsrv remembers of an id. */
export type Outcome =
  | { readonly kind: "unknown" }
  | { readonly kind: "exec" }
  | { readonly kind: "written"; readonly created: boolean }
  | { readonly kind: "failed"; readonly code: string; readonly message: string };

/** Starts processes that leave no record, and that end with their connection. */
export interface Streams {
  spawn(spec: ExecSpec, sink: OutputSink, signal?: AbortSignal): Promise<ExecSession>;
  attach(options: AttachOptions, sink: OutputSink, signal?: AbortSignal): Promise<Terminal>;
}

/**
 * One session's sandbox, on whichever toolsrv serves it. Any call may start the sandbox, and so
 * throw `SandboxRefused`. An `id` is minted and journaled by the caller and matches `[\w.-]{1,64}`;
 * toolsrv acts on it at most once. Aborting a signal ends the wait, never the work.
 */
export interface Workspace extends Streams {
  describe(signal?: AbortSignal): Promise<{ host: HostFacts; sandbox: SandboxReport }>;
  /** Starts `id`, or attaches when it is known already. One round trip. */
  exec(
    id: string,
    request: ExecRequest,
    window: OutputWindow,
    signal?: AbortSignal,
  ): Promise<ExecProgress>;
  /** Attaches and never starts. Undefined for an unknown id. */
  progress(
    id: string,
    window: OutputWindow,
    signal?: AbortSignal,
  ): Promise<ExecProgress | undefined>;
  /** Kills the exec's whole tree. Fine on one that has ended or is unknown. */
  kill(id: string): Promise<void>;
  /** Throws `FileError`. */
  readFile(path: string, offset: number, length: number, signal?: AbortSignal): Promise<FileSlice>;
  /** Throws `FileError`, or `SandboxLost` when the outcome is unknown. `signal` gives up a wait for `thaw`. */
  writeFile(
    id: string,
    path: string,
    data: Uint8Array,
    options?: WriteOptions,
    signal?: AbortSignal,
  ): Promise<{ created: boolean }>;
  outcome(id: string, signal?: AbortSignal): Promise<Outcome>;
  /** The result is journaled, so toolsrv may drop it. Costs no round trip. */
  acknowledge(id: string): void;
  /** Notices of what the tools changed that will later run on the host. Starts no sandbox. */
  audit(): Promise<string[]>;
  /** Stores the workspace's files. Equal ids mean an unchanged tree. `notices` say what is left out. */
  checkpoint(signal?: AbortSignal): Promise<{ id: string; notices: string[] }>;
  /** A unified diff of two checkpoints, cut at about 1 MiB. Starts no sandbox. */
  diff(before: string, after: string, signal?: AbortSignal): Promise<string>;
  /**
   * Makes what changed between two checkpoints as it was at `before`. If any of it has changed
   * again, it changes nothing, and throws a `UserError` that names the files. Safe to repeat.
   * `kept` is the tool host's folder that holds what was removed or overwritten.
   */
  restore(before: string, after: string): Promise<{ files: number; kept?: string }>;
  /** Adds a host to the live sandbox's list, and to this workspace's request. Starts no sandbox. */
  allow(pattern: string): Promise<void>;
  /** Pauses every tool. Until `thaw`, new commands and file operations wait. */
  freeze(): Promise<void>;
  /** False when nothing was frozen. */
  thaw(): Promise<boolean>;
  /**
   * Connects to a published port. `exited` means that the server has no more to say, and `killTree`
   * drops the connection. Starts no sandbox.
   */
  dial(port: number, sink: OutputSink): Promise<ExecSession>;
  /** What was refused since the last call, for a stream, which has no record to carry that. */
  denials(failure?: string): Promise<Denial[]>;
  /** Ends the sandbox and its jobs. The next call starts another. */
  stop(): Promise<void>;
  /** Ends the sandbox, and drops all that toolsrv keeps for it. */
  discard(): Promise<void>;
}
