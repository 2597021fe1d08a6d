import type { Verdicts } from "../../policy/controls.ts";
import type { SandboxSpec } from "../grants/spec.ts";

export const ACTIONS = ["read", "write", "connect"] as const;
export type FileAction = "read" | "write";

export interface Question {
  readonly action: typeof ACTIONS[number];
  /** A path, which starts at the workspace, or `HOST[:PORT]`, or a URL. */
  readonly target: string;
}

/** Plain JSON, so that another host can send it. */
export interface Explanation extends Question {
  readonly allowed: boolean;
  /** The rule that decides. */
  readonly reason: string;
  /** When denied: the smallest change that allows it. Absent when none can. */
  readonly change?: string;
}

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

/** Starts every sentence on a file that the rules deny. */
export const DENIES = "the sandbox denies";

export function describeChange({ change }: Explanation): string {
  return change === undefined ? "No policy can allow it" : `To allow it, ${change}`;
}
