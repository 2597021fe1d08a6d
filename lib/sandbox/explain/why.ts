/** Answers a question about a sandbox without starting it. */
import { exists } from "../../host/files/probes.ts";
import type { Verdicts } from "../../policy/controls.ts";
import { BROKER_LABEL, NONE } from "../../policy/labels.ts";
import { refuseShortfalls } from "../../policy/shortfalls.ts";
import type { Explanation, Question } from "../../protocol/reports.ts";
import { policyPath } from "../grants/named_paths.ts";
import type { SandboxSpec } from "../grants/spec.ts";
import { LANDLOCK_LABEL, planLandlock } from "../substrates/linux/landlock_plan.ts";
import { explainConnection } from "./connections.ts";
import { locate } from "./locate.ts";
import { explainPath } from "./paths.ts";
import { planBroker } from "../substrates/linux/broker_plan.ts";

export interface Tier {
  readonly label: string;
  /** The verdicts that the substrate offers for the default policy. */
  readonly controls: Verdicts;
  readonly landlockAbi: number;
}

/** Throws `SandboxRefused` for a policy that the tier cannot enforce. */
export function answer(spec: SandboxSpec, tier: Tier, { action, target }: Question): Explanation {
  const { label, landlockAbi: abi } = tier;
  if (label === NONE) return { action, target, allowed: true, reason: "nothing is confined" };
  const isolated = ![LANDLOCK_LABEL, BROKER_LABEL, "darwin/seatbelt"].includes(label);
  const host = { abi, temp: spec.stateFolder, sharedMemory: spec.stateFolder, list: () => [] };
  const plan = label === BROKER_LABEL
    ? planBroker
    : label === LANDLOCK_LABEL
    ? planLandlock
    : undefined;
  const controls = { ...tier.controls, ...plan?.(spec, host).verdicts };
  refuseShortfalls(label, controls, spec.policy);
  const sandbox = { spec, label, controls, isolated };
  if (action === "connect") return explainConnection(sandbox, target);
  const path = locate(sandbox, policyPath(target, spec.dir));
  return explainPath(sandbox, action, path, { exists, forUser: true });
}
