import type { ExecProgress, ExecRequest, Outcome, OutputWindow } from "../protocol/execs.ts";
import type { FileSlice, WriteOptions } from "../protocol/files.ts";
import type { Result } from "../protocol/operations.ts";
import type { Denial, HostFacts, SandboxReport } from "../protocol/reports.ts";
import type { OutputSink, Spawner, ToolProcess } from "../protocol/streams/process.ts";

/**
 * One session's sandbox, on whichever toolsrv serves it. Any call may start the sandbox, and so
 * throw `SandboxRefused`. An `id` is chosen and journaled by the caller and matches `[\w.-]{1,64}`;
 * toolsrv acts on it at most once. Aborting a signal ends the wait, never the work.
 */
export interface SandboxClient extends Spawner {
  describe(signal?: AbortSignal): Promise<{ host: HostFacts; report: SandboxReport }>;
  /** Starts the command `id`, or attaches to it if it already exists. One round trip. */
  exec(
    id: string,
    request: ExecRequest,
    window: OutputWindow,
    signal?: AbortSignal,
  ): Promise<ExecProgress>;
  /** Like `exec`, but never starts the command. Undefined for an unknown id. */
  progress(
    id: string,
    window: OutputWindow,
    signal?: AbortSignal,
  ): Promise<ExecProgress | undefined>;
  /** Kills the command's process tree. Succeeds for one that has ended or is unknown. */
  kill(id: string): Promise<void>;
  /** Throws `FileError`. */
  readFile(path: string, offset: number, length: number, signal?: AbortSignal): Promise<FileSlice>;
  /** Throws `FileError`, or `SandboxLost` (outcome unknown). `signal` aborts a wait for `thaw`. */
  writeFile(
    id: string,
    path: string,
    data: Uint8Array,
    options?: WriteOptions,
    signal?: AbortSignal,
  ): Promise<{ created: boolean }>;
  outcome(id: string, signal?: AbortSignal): Promise<Outcome>;
  /** Tells toolsrv that the result is journaled, so its record can go. Costs no round trip. */
  acknowledge(id: string): void;
  /** Reports the files that tools changed and the host will later run. Starts no sandbox. */
  audit(): Promise<string[]>;
  /** Stores the workspace's files. Equal ids mean an unchanged tree. `notices` say what is left out. */
  checkpoint(signal?: AbortSignal): Promise<Result<"checkpoint">>;
  /** A unified diff of two checkpoints, cut at about 1 MiB. Starts no sandbox. */
  diff(before: string, after: string, signal?: AbortSignal): Promise<string>;
  /**
   * Reverts the changes between two checkpoints. If any of those files has changed again, it
   * changes nothing, and throws a `UserError` that names them. Safe to repeat. `kept` is the tool
   * host's folder that holds what was removed or overwritten.
   */
  restore(before: string, after: string): Promise<Result<"restore">>;
  /** Adds a host to the running sandbox's allowlist, and to later requests. Starts no sandbox. */
  allow(pattern: string): Promise<void>;
  /** Pauses every tool. Until `thaw`, new commands and file operations wait. */
  freeze(): Promise<void>;
  /** False when nothing was frozen. */
  thaw(): Promise<boolean>;
  /**
   * Connects to a published port. `exited` resolves at EOF from the server, and `killTree` drops
   * the connection. Starts no sandbox.
   */
  dial(port: number, sink: OutputSink): Promise<ToolProcess>;
  /** The denials since the last call. For streams, which have no exec record to report them in. */
  denials(failure?: string): Promise<readonly Denial[]>;
  /** Ends the sandbox and its jobs. The next call starts another. */
  stop(): Promise<void>;
  /** Ends the sandbox, and drops all that toolsrv keeps for it. */
  discard(): Promise<void>;
}
