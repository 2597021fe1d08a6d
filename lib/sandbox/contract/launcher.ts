import type { Duplex } from "../../base/streams.ts";
import type { ConfinementClass, Verdicts } from "../../policy/controls.ts";
import type { Policy } from "../../policy/policy.ts";
import type { ClassSupport } from "../../protocol/reports.ts";
import type { SandboxSpec } from "../grants/spec.ts";
import type { SandboxNetwork } from "./network.ts";
import type { SubstrateQuery } from "./substrate.ts";

/** Each resolves once it holds for every process of the sandbox. */
export interface Freezer {
  freeze(): Promise<void>;
  thaw(): Promise<void>;
}

/** The bytes to and from a guest, however they travel. */
export interface GuestStream extends Duplex {
  /** Why the guest ended, in its own words if it left any. Settles by the end of `destroy`. */
  readonly endCause: Promise<string>;
}

/** A guest that is starting. */
export interface Launch {
  readonly class: ConfinementClass;
  readonly label: string;
  readonly controls: Verdicts;
  readonly notes: readonly string[];
  /** The private temp folder, as tools name it. */
  readonly temp: string;
  /** It has a loopback of its own and no route out, so the guest relays proxy and ports. */
  readonly privateNetwork: boolean;
  /** Mounts apply `protect` and `hide`, and go stale when the host replaces a path. */
  readonly guardsByMount: boolean;
  readonly guest: GuestStream;
  /** The tools' variables in place of the spec's, where the system is not the host's. */
  readonly env?: Readonly<Record<string, string>>;
  /** The cause and remedy of a failed start, from what its process said. */
  explainStart?(said: string): string | undefined;

  readonly freezer?: Freezer;
  /** Words put before every tool's own, for limits that must not bind the guest. */
  readonly toolPrefix?: readonly string[];
  /** Called once the guest answers, and before any tool runs. A failure refuses the start. */
  guestStarted?(): Promise<void>;
  /** A line for each limit that was hit since the last call. It still answers after `destroy`. */
  limitsHit?(failure?: string): string[];
  /** Kills every process and frees all that `launch` took, with no help from the guest. */
  destroy(): Promise<void>;
}

/** The part of a substrate that is its own. `LauncherSubstrate` builds the rest on the guest. */
export interface Launcher {
  readonly name: string;
  /** What its probes show. The network canary is not its job. */
  offer(want?: SubstrateQuery): Promise<ClassSupport>;
  /** As `Substrate.headStart`. */
  headStart?(policy: Policy): AsyncDisposable;
  /** Ends what a crashed toolsrv left of the sandbox with this folder. Throws if some is left. */
  sweep?(stateFolder: string): Promise<void>;
  /** Refuses a policy that `label` cannot enforce before it starts anything. */
  launch(spec: SandboxSpec, label: string, network: SandboxNetwork): Promise<Launch>;
}
