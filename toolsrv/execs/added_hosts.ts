import { isDeepStrictEqual } from "node:util";
import { allowlistOf } from "../../lib/policy/network.ts";
import type { SandboxRequest } from "../../lib/policy/policy.ts";

function apartFromHosts(request: SandboxRequest): unknown {
  return { ...request, policy: { ...request.policy, network: request.policy.network === "open" } };
}

/** The hosts that `next` adds to the allowlist. Undefined when it differs in any other way. */
export function addedHosts(present: SandboxRequest, next: SandboxRequest): string[] | undefined {
  const [had, wanted] = [allowlistOf(present.policy), allowlistOf(next.policy)];
  const onlyGrew = had.every((host) => wanted.includes(host)) &&
    isDeepStrictEqual(apartFromHosts(present), apartFromHosts(next));
  return onlyGrew ? wanted.filter((host) => !had.includes(host)) : undefined;
}
