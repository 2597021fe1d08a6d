import type { ConfinementClass } from "../../policy/controls.ts";
import type { Policy } from "../../policy/policy.ts";
import type { ClassSupport } from "../../protocol/reports.ts";
import type {
  OutputSink,
  ProcessSpec,
  Terminal,
  TerminalSpec,
  ToolProcess,
} from "../../protocol/streams/process.ts";
import type { SandboxSpec } from "../grants/spec.ts";
import type { Ref, Sandbox } from "./sandbox.ts";

export type ExecId = string;

/** A process killed by signal N has exited with 128 + N. */
export type Status =
  | { readonly state: "running" | "frozen" | "lost" }
  | { readonly state: "exited"; readonly code: number };

/** What a request asks of a substrate, which need probe no more than that. */
export interface SubstrateQuery {
  readonly image?: string;
  readonly label?: string;
  readonly class?: ConfinementClass;
}

/**
 * One way to confine tools, which says truthfully what it enforces. The methods that take a `Ref`
 * are for a caller that has only a sandbox's name. A caller that holds the `Sandbox` uses that.
 */
export interface Substrate {
  readonly name: string;
  /** Probed here and now; never overclaims. */
  classes(): Promise<ClassSupport>;
  /** The part of `classes` that needs no canary, to route by. It never sets `networkPolicy`. */
  offer(want?: SubstrateQuery): Promise<ClassSupport>;
  /** Begins work that such a sandbox will need. It grants nothing; disposal undoes what is unused. */
  headStart?(policy: Policy): AsyncDisposable | undefined;
  /** Ends what a crashed toolsrv left of the sandbox with this folder. Throws if some is left. */
  sweep(stateFolder: string): Promise<void>;
  /** Fails closed with `SandboxRefused`, and leaves nothing behind. */
  createSandbox(spec: SandboxSpec, label: string): Promise<Sandbox>;
  /** Starts the sandbox's main process, whose status is stored. A second one throws. */
  exec(ref: Ref, spec: ProcessSpec, sink?: OutputSink): Promise<ExecId>;
  /** The main process's exit code, also after a restart. Rejects with `SandboxLost`. */
  wait(ref: Ref, signal?: AbortSignal): Promise<number>;
  /** As `Sandbox.spawn`. */
  execStream(ref: Ref, spec: ProcessSpec, sink: OutputSink): Promise<ToolProcess>;
  attach(ref: Ref, spec: TerminalSpec, sink: OutputSink): Promise<Terminal>;
  /** That of the main process once it has exited, else the sandbox's own. */
  status(ref: Ref): Promise<Status>;
  /** Right after a restart too. An id that is not the main process's is `lost`. */
  agentStatus(ref: Ref, exec?: ExecId): Promise<Status>;

  freeze(ref: Ref): Promise<void>;
  thaw(ref: Ref): Promise<void>;
  /** These two succeed on a sandbox that is gone. */
  stopSandbox(ref: Ref): Promise<void>;

  killSandbox(ref: Ref): Promise<void>;
}
