import type { HostFacts } from "../../host/facts.ts";
import type { ConfinementClass, Verdicts } from "../../policy/controls.ts";
import type { Connection } from "../../../toolsrv/egress/egress.ts";
import type { GuestTree } from "../guest/tree_messages.ts";
import type { Policy } from "../../policy/policy.ts";
import type { SandboxSpec } from "../grants/spec.ts";

/** Names one sandbox to the substrate that made it. */
export type Ref = string;
export type ExecId = string;

/** A process killed by signal N has exited with 128 + N. */
export type Status =
  | { readonly state: "running" | "frozen" | "lost" }
  | { readonly state: "exited"; readonly code: number };

export interface ExecSpec {
  /** The program is looked up on the sandbox's `PATH`. One that cannot start exits 126 or 127. */
  readonly argv: readonly string[];
  /** The workspace unless given. */
  readonly cwd?: string;
  /** Added to the sandbox's environment. */
  readonly env?: Readonly<Record<string, string>>;
  /** Give it a stdin to write to, instead of an empty one. */
  readonly stdin?: boolean;
  /** Count what it reads of that stdin. If it closes stdin, writes then wait for its exit. */
  readonly countInput?: boolean;
  /** Give stdout and stderr one pipe, which keeps their order. */
  readonly mergeOutput?: boolean;
}

/**
 * Takes output as it comes. While a returned promise is pending, the writer is held back. `data` is
 * lent until then, so copy what must last.
 */
export type OutputSink = (data: Uint8Array, stream: "stdout" | "stderr") => void | Promise<void>;

export interface ExecSession {
  /**
   * The exit code, once the process has exited and what it wrote has reached the sink. Children
   * that it left behind may still write after that. Rejects with `SandboxLost`.
   */
  readonly exited: Promise<number>;
  /** Settles when no process holds the output open any more, or the sandbox is gone. */
  readonly outputEnded: Promise<void>;
  /**
   * Resolves once there is room for more, and `data` may change. Input for a process that closed
   * stdin is dropped.
   */
  write(data: Uint8Array): Promise<void>;
  endInput(): void;
  /** With `countInput`, once it has exited: how many bytes it read. */
  inputTaken(): number;
  /** Signals its process group. */
  signal(signal: "SIGINT" | "SIGTERM" | "SIGHUP" | "SIGQUIT"): void;
  /** Kills it and all that it started, also after it has exited. */
  killTree(): Promise<void>;
}

export interface TerminalSize {
  readonly columns: number;
  readonly rows: number;
}

export interface AttachOptions extends TerminalSize {
  /** An interactive shell unless given. */
  readonly argv?: readonly string[];
  /** Added to the sandbox's environment: `TERM`, above all. */
  readonly env?: Readonly<Record<string, string>>;
  /** Give stderr a pipe of its own, for a caller whose stderr is not its terminal. */
  readonly separateStderr?: boolean;
}

/** A process whose controlling terminal is a private PTY. What it shows arrives as `stdout`. */
export interface Terminal extends ExecSession {
  /** The asciicast file on the tool host, when the sandbox records. */
  readonly recording?: string;
  resize(size: TerminalSize): void;
  /** Hangs up. The sandbox stays. */
  close(): void;
}

export interface FileSlice {
  readonly data: Uint8Array;
  /** The length of the whole file. */
  readonly size: number;
}

export interface WriteOptions {
  /** Write only if the file's present content has this SHA-256, in hex. */
  readonly ifSha256?: string;
}

/** A file operation failed in the sandbox. `code` is an errno name, or `ECHANGED` for `ifSha256`. */
export class FileError extends Error {
  constructor(readonly code: string, message: string) {
    super(message);
  }
}

/** The sandbox ended under an operation, whose outcome is therefore unknown. */
export class SandboxLost extends Error {}

/** The most that one file operation carries. */
export const MAX_FILE_BYTES = 16 * 1024 * 1024;

/** File operations, done by the guest so that the kernel checks each path. They throw `FileError`. */
export interface GuestFiles {
  /** Reads a regular file. Relative paths start at the workspace. */
  read(path: string, offset: number, length: number, signal?: AbortSignal): Promise<FileSlice>;
  /** Replaces the file atomically and keeps its mode, or creates it with its parents. */
  write(path: string, data: Uint8Array, options: WriteOptions): Promise<{ created: boolean }>;
  readonly tree: GuestTree;
}

/** What a running sandbox is, for the user, the session's `sandbox` file and the model. */
export interface SandboxReport {
  readonly class: ConfinementClass;
  readonly label: string;
  readonly controls: Verdicts;
  /** The workspace with its links resolved. */
  readonly workspace: string;
  /** Every writable tree: the workspace, the policy's, the private home and temp space. */
  readonly writable: readonly string[];
  readonly network: "off" | "open" | { readonly allow: readonly string[] };
  /** The path of bash, or of sh where there is no bash. */
  readonly shell: string;
  /** The tools' variables, without the values of `env.pass`, which may be secret. */
  readonly env: Readonly<Record<string, string>>;
  /** What else the user should know of it, such as why a stronger tier was not used. */
  readonly notes: readonly string[];
  /** The project's instruction files above the workspace, which the sandbox may be unable to read. */
  readonly instructionsAbove?: readonly string[];
}

/** Something that the sandbox refused a tool, for the user and the model. */
export interface Denial {
  /** What was denied, and the smallest change that allows it. A guess says that it is one. */
  readonly message: string;
  /** The allowlist entry that would let it through. */
  readonly allow?: string;
}

export interface Sandbox {
  readonly ref: Ref;
  readonly report: SandboxReport;
  readonly files: GuestFiles;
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
  dial(port: number): Promise<Connection>;
  /** What was refused since the last call. `failure` is the end of a failed tool's output. */
  denials(failure?: string): Denial[];
  /** For a file operation that failed: the rule that denies it and the way round, if one does. */
  explainFile(action: "read" | "write", path: string): string | undefined;
}

export interface ClassSupport {
  /** Enforceable classes, strongest last. */
  readonly classes: readonly ConfinementClass[];
  readonly resolved: Readonly<Partial<Record<ConfinementClass, string>>>;
  readonly structuralEgress: boolean;
  readonly networkPolicy: boolean;
  readonly networkPolicyAcknowledged: boolean;
  readonly sessionRecording: boolean;
  readonly recordPerRun: boolean;
  readonly userDrives: boolean;
  readonly managedFiles: boolean;
  readonly ephemeralDiskEnforcement: "filesystem" | "eviction" | "none";
  readonly freeze: Readonly<Partial<Record<ConfinementClass, boolean>>>;
  readonly execOutputUncaptured: boolean;
  /** By label. */
  readonly controls: Readonly<Record<string, Verdicts>>;
  /** By label: ordinary work that does not run there, each with its way round. */
  readonly limitations: Readonly<Record<string, readonly string[]>>;
  /** By label: why it cannot run here, and the remedy. */
  readonly unavailable: Readonly<Record<string, string>>;
}

export interface TargetFacts extends ClassSupport {
  readonly host: HostFacts;
}

/** What a request asks of a substrate, which need probe no more than that. */
export interface Want {
  readonly image?: string;
  readonly label?: string;
  readonly class?: ConfinementClass;
}

/** Starts guests under confinement, and says truthfully what it enforces. */
export interface Substrate {
  readonly name: string;
  /** Probed here and now; never overclaims. */
  classes(): Promise<ClassSupport>;
  /** The part of `classes` that needs no canary, to route by. It never sets `networkPolicy`. */
  offer(want?: Want): Promise<ClassSupport>;
  /** Begins work that such a sandbox will need. It grants nothing; disposal undoes what is unused. */
  headStart?(policy: Policy): AsyncDisposable | undefined;
  /** Ends what a crashed toolsrv left of the sandbox with this folder. Throws if some is left. */
  sweep(stateFolder: string): Promise<void>;
  /** Fails closed with `SandboxRefused`, and leaves nothing behind. */
  createSandbox(spec: SandboxSpec, label: string): Promise<Sandbox>;
  /** Starts the sandbox's main process, whose status is stored. A second one throws. */
  exec(ref: Ref, spec: ExecSpec, sink?: OutputSink): Promise<ExecId>;
  /** The main process's exit code, also after a restart. Rejects with `SandboxLost`. */
  wait(ref: Ref, signal?: AbortSignal): Promise<number>;
  /** Starts a process. Any number may run at once. */
  execStream(ref: Ref, spec: ExecSpec, sink: OutputSink): Promise<ExecSession>;
  attach(ref: Ref, options: AttachOptions, sink: OutputSink): Promise<Terminal>;
  /** That of the main process once it has exited, else the sandbox's own. */
  status(ref: Ref): Promise<Status>;
  /** Right after a restart too. An id that is not the main process's is `lost`. */
  agentStatus(ref: Ref, exec?: ExecId): Promise<Status>;
  /** Pauses every tool. Until `thaw`, commands and file operations wait. */
  freeze(ref: Ref): Promise<void>;
  thaw(ref: Ref): Promise<void>;
  /** Asks the tools to end, then kills them. Fine on a sandbox that is gone. */
  stopSandbox(ref: Ref): Promise<void>;
  /** Immediate. Fine on a sandbox that is gone. */
  killSandbox(ref: Ref): Promise<void>;
}
