import type { ClassSupport } from "./contract.ts";
import type { ConfinementClass, Verdicts } from "./controls.ts";
import type { SandboxSpec } from "./spec.ts";

/** A guest on its way up. */
export interface Launch {
  readonly class: ConfinementClass;
  readonly label: string;
  readonly controls: Verdicts;
  /** The private temp folder, as tools name it. */
  readonly temp: string;
  /** Its stdin and stdout are the guest link, and its stderr is piped. */
  readonly process: Deno.ChildProcess;
  /** The first frame, for a helper that runs ahead of the guest. */
  readonly preamble?: object;
  /** Kills every process and frees all that `launch` took, with no help from the guest. */
  destroy(): Promise<void>;
}

/** The part of a substrate that is its own. `ResidentSubstrate` builds the rest on the guest. */
export interface Launcher {
  readonly name: string;
  classes(): Promise<ClassSupport>;
  /** Refuses a policy that it cannot enforce before it starts anything. */
  launch(spec: SandboxSpec): Promise<Launch>;
}
