/** Answers a question about a sandbox without starting it. */
import { exists } from "../../host/files/probes.ts";
import type { Verdicts } from "../../policy/controls.ts";
import { NONE } from "../../policy/labels.ts";
import { refuseShortfalls } from "../../policy/shortfalls.ts";
import type { Explanation, Question } from "../../protocol/reports.ts";
import { policyPath } from "../grants/named_paths.ts";
import type { SandboxSpec } from "../grants/spec.ts";
import { LANDLOCK_LABEL, planLandlock } from "../substrates/linux/landlock_plan.ts";
import { explainConnection } from "./connections.ts";
import { locate } from "./locate.ts";
import { explainPath } from "./paths.ts";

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
  const isolated = label !== LANDLOCK_LABEL && label !== "darwin/seatbelt";
  const controls = label !== LANDLOCK_LABEL ? tier.controls : {
    ...tier.controls,
    ...planLandlock(spec, { abi, temp: spec.stateFolder, list: () => [] }).verdicts,
  };
  refuseShortfalls(label, controls, spec.policy);
  const sandbox = { spec, label, controls, isolated };
  if (action === "connect") return explainConnection(sandbox, target);
  const path = locate(sandbox, policyPath(target, spec.dir));
  return explainPath(sandbox, action, path, { exists, forUser: true });
}
