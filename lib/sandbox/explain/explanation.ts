import type { Verdicts } from "../../policy/controls.ts";
import type { SandboxSpec } from "../grants/spec.ts";

export type FileAction = "read" | "write";

/** A spec, and the tier that holds it. */
export interface Confinement {
  readonly spec: Pick<
    SandboxSpec,
    "policy" | "workspace" | "home" | "rules" | "limits" | "links" | "deliveries"
  >;
  readonly label: string;
  readonly controls: Verdicts;
  /** Its root is made of mounts and its network is its own, so what is not granted is absent. */
  readonly isolated: boolean;
}
