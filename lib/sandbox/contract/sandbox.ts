import type { Socket } from "../../base/sockets.ts";
import type { Denial, SandboxReport } from "../../protocol/reports.ts";
import type { Spawner } from "../../protocol/streams/process.ts";
import type { GuestFiles } from "../guest/files.ts";

/** Names one sandbox to the substrate that made it. */
export type Ref = string;

/** A running sandbox. */
export interface Sandbox extends Spawner {
  readonly ref: Ref;
  readonly report: SandboxReport;
  /** As in the report, which is too much work to build for every command. */
  readonly shell: string;
  readonly files: GuestFiles;
  readonly frozen: boolean;
  /** Resolves with the cause once the sandbox is gone and none of its processes is left. */
  readonly ended: Promise<string>;
  /** Whether any tool's process is alive, such as a server started with `&`. */
  busy(signal?: AbortSignal): Promise<boolean>;
  /** Call after a turn or a run: notices of what tools changed that will later run on the host. */
  audit(): Promise<string[]>;
  /**
   * Call before each tool call. If a protected or hidden path has changed or appeared on the host,
   * this says which, and the sandbox must be rebuilt before it is used again.
   */
  stale(): string | undefined;
  /** Adds to the proxy's list at once. Throws `SandboxRefused` where there is no proxy. */
  allow(pattern: string): Promise<void>;
  /** Connects to a port that the policy publishes. */
  dial(port: number): Promise<Socket>;
  /** What was refused since the last call. `failure` is the end of a failed tool's output. */
  denials(failure?: string): Denial[];
  /** For a file operation that failed: the rule that denies it and the way round, if one does. */
  explainFile(action: "read" | "write", path: string): string | undefined;
  /** Pauses every tool. Until `thaw`, commands and file operations wait. */
  freeze(): Promise<void>;
  thaw(): Promise<void>;
  /** Asks the tools to end, then kills them. Succeeds on a sandbox that is gone. */
  stop(): Promise<void>;
  /** Kills the tools at once. Succeeds on a sandbox that is gone. */
  kill(): Promise<void>;
}
