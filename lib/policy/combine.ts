import { gitGrantsOf, withGit } from "./git_grants.ts";
import type { PathGrant, Policy } from "./policy.ts";

const union = <T>(a: readonly T[] = [], b: readonly T[] = []): T[] | undefined =>
  a.length + b.length > 0 ? [...new Set([...a, ...b])] : undefined;

const withoutGaps = (policy: Policy): Policy => JSON.parse(JSON.stringify(policy));

/** Merges the restricting fields of two policies, keeping the stricter of each. */
function restrictions(a: Policy, b: Policy): Policy {
  const lowest = (["memory", "tasks", "cpu", "disk"] as const).flatMap((name) => {
    const limit = Math.min(a.limits?.[name] ?? Infinity, b.limits?.[name] ?? Infinity);
    return limit === Infinity ? [] : [[name, limit]];
  });
  return {
    class: (a.class ?? "") > (b.class ?? "") ? a.class : b.class,
    protect: union(a.protect, b.protect),
    hide: union(a.hide, b.hide),
    limits: lowest.length > 0 ? Object.fromEntries(lowest) : undefined,
    record: a.record || b.record || (b.record ?? a.record),
  };
}

/** Merges two operator policies. Lists join, the stricter limit holds, and `over` wins the rest. */
export function combinePolicies(base: Policy, over: Policy): Policy {
  const [had, added] = [base.network, over.network];
  const drives = [...base.drives ?? [], ...over.drives ?? []];
  return withoutGaps({
    ...base,
    ...over,
    ...restrictions(base, over),
    read: union(base.read, over.read),
    write: union(base.write, over.write),
    accept: union(base.accept, over.accept),
    network: typeof had === "object" && typeof added === "object"
      ? { allow: union(had.allow, added.allow) ?? [] }
      : added ?? had,
    ports: (base.ports || over.ports) && {
      publish: union(base.ports?.publish, over.ports?.publish),
      reach: union(base.ports?.reach, over.ports?.reach),
    },
    env: (base.env || over.env) && {
      pass: union(base.env?.pass, over.env?.pass),
      set: (base.env?.set || over.env?.set) && { ...base.env?.set, ...over.env?.set },
    },
    drives: drives.length > 0
      ? [...new Map(drives.map((drive) => [drive.target, drive])).values()]
      : undefined,
    secrets: (base.secrets || over.secrets) && { ...base.secrets, ...over.secrets },
    git: gitGrantsOf(over).reduce(withGit, base).git,
    files: (base.files || over.files) && { ...base.files, ...over.files },
  });
}

export function withPath(policy: Policy, { access, path }: PathGrant): Policy {
  return { ...policy, [access]: union(policy[access], [path]) };
}

function commonNetwork(had: Policy["network"], wanted: Policy["network"]): Policy["network"] {
  if (wanted === undefined || wanted === "open") return had;
  if (had === "open" || wanted === "off") return wanted;
  if (typeof had !== "object") return had;
  return { allow: had.allow.filter((host) => wanted.allow.includes(host)) };
}

const LOGIN_FILE = /(^|\/)(\.npmrc|\.netrc|\.?pip|pip\.conf)\/*$/;

/** Secrets, remotes and logins open hosts, so a narrower network keeps only those that it names. */
function commonCredentials({ secrets, git, read }: Policy, { network = "open" }: Policy): Policy {
  if (network === "open") return { secrets, git };
  const allowed = network === "off" ? [] : network.allow;
  const kept = Object.entries(secrets ?? {})
    .map(([name, rules]) =>
      [name, { ...rules, hosts: rules.hosts.filter((host) => allowed.includes(host)) }] as const
    )
    .filter(([, { hosts }]) => hosts.length > 0);
  return {
    secrets: kept.length > 0 ? Object.fromEntries(kept) : undefined,
    git: undefined,
    read: read?.filter((path) => !LOGIN_FILE.test(path)),
  };
}

/** Returns `parent` with the restrictions of `wanted` added. The grants of `wanted` are ignored. */
export function narrowPolicy(parent: Policy, wanted: Policy): Policy {
  return withoutGaps({
    ...parent,
    ...restrictions(wanted, parent),
    ...commonCredentials(parent, wanted),
    network: commonNetwork(parent.network, wanted.network),
    // `publish` is not inherited, since only one sandbox can publish a port.
    ports: parent.ports?.reach && wanted.network !== "off"
      ? { reach: parent.ports.reach }
      : undefined,
  });
}
