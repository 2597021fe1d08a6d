import { type Control, CONTROLS, SandboxRefused, type Verdicts } from "./controls.ts";
import { NONE } from "./labels.ts";
import type { Policy } from "./policy.ts";

const ALWAYS_REQUIRED: readonly Control[] = ["read", "write", "network", "sockets"];

/** The controls that must be enforced to start: the mandatory ones, and those the policy states. */
function requiredControls(label: string, policy: Policy): Control[] {
  const stated: Partial<Record<Control, unknown>> = {
    read: policy.read?.length,
    write: policy.write?.length,
    network: policy.network !== undefined && policy.network !== "open",
    protect: policy.protect?.length,
    hide: policy.hide?.length,
    ...policy.limits,
  };
  // Choosing the substrate `none` waives the mandatory controls, but not those the policy states.
  const mandatory = label === NONE ? [] : ALWAYS_REQUIRED;
  return CONTROLS.filter((control) =>
    (mandatory.includes(control) || stated[control]) && !policy.accept?.includes(control)
  );
}

export function refuseShortfalls(label: string, verdicts: Verdicts, policy: Policy): void {
  const lines = requiredControls(label, policy).flatMap((control) => {
    const verdict = verdicts[control];
    if (verdict.level === "enforced") return [];
    return `${control} is ${verdict.level} on ${label}: ${verdict.reason}.\n` +
      `  Remedy: ${verdict.remedy}.\n  To run without it: --accept ${control}`;
  });
  if (lines.length > 0) {
    throw new SandboxRefused(`the policy cannot be enforced, so nothing ran.\n${lines.join("\n")}`);
  }
}
