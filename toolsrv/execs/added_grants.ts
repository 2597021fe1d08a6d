import { isDeepStrictEqual } from "node:util";
import { allowlistOf } from "../../lib/policy/network.ts";
import type { SandboxRequest } from "../../lib/policy/policy.ts";

function apartFromGrants(
  { answered: _, gitRemotes: _remotes, policy, ...request }: SandboxRequest,
): unknown {
  return {
    ...request,
    policy: { ...policy, network: policy.network === "open", read: [], git: {} },
  };
}

/** The hosts and `read` paths that `next` adds. Undefined if more differs than git remotes. */
export function addedGrants(
  present: SandboxRequest,
  next: SandboxRequest,
): { hosts: string[]; reads: string[] } | undefined {
  const [had, wanted] = [present, next].map(({ policy }) => (
    { hosts: new Set(allowlistOf(policy)), reads: new Set(policy.read) }
  )) as [Grants, Grants];
  const onlyGrew = had.hosts.isSubsetOf(wanted.hosts) && had.reads.isSubsetOf(wanted.reads) &&
    isDeepStrictEqual(apartFromGrants(present), apartFromGrants(next));
  if (!onlyGrew) return undefined;
  return {
    hosts: [...wanted.hosts.difference(had.hosts)],
    reads: [...wanted.reads.difference(had.reads)],
  };
}

type Grants = Record<"hosts" | "reads", Set<string>>;
