import type { ConfinementClass } from "../../policy/controls.ts";
import type { HostSettings } from "../grants/resolve.ts";
import type { SandboxSpec } from "../grants/spec.ts";
import type { SandboxNetwork } from "./network.ts";

/** What the tool host's operator has set. Parsed once, and handed to every substrate. */
export interface SandboxDeps extends HostSettings {
  openNetwork(spec: SandboxSpec): SandboxNetwork;
  /** The label that must serve a class. One that cannot is an error, never a fallback. */
  readonly pins: Readonly<Partial<Record<ConfinementClass, string>>>;
  /** The image in which OCI runtimes are tried, and that runs a policy which names none. */
  readonly probeImage: string;

  /** The operator accepts a failed network canary. */
  readonly acknowledgesNetworkPolicy: boolean;
}
