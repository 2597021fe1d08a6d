import type { PathRule } from "./grants/rules.ts";
import type { Policy } from "./policy.ts";

/** A request resolved on the tool host. Every path is absolute and has no link in it. */
export interface SandboxSpec {
  readonly policy: Policy;
  readonly workspace: string;
  /** The defaults and the policy together, outermost first. */
  readonly rules: readonly PathRule[];
  /** The private home, which lasts per workspace. */
  readonly home: string;
  /** This sandbox's own folder, outside every grant. It exists only while the sandbox does. */
  readonly stateFolder: string;
  /** The tools' variables. A substrate adds its own, which `policy.env.set` overrides. */
  readonly env: Readonly<Record<string, string>>;
  /** The values of `env.pass`, kept apart because they may be secret. */
  readonly passed: Readonly<Record<string, string>>;
}
