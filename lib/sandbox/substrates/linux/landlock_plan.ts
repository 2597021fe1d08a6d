/** Plans `linux/landlock` for any ABI. Pure: the helper makes the system calls. */
import { isWithin } from "../../../host/files/paths.ts";
import {
  degraded,
  ENFORCED,
  SandboxRefused,
  unsupported,
  type Verdict,
} from "../../../policy/controls.ts";
import { needsProxy, reachablePorts } from "../../../policy/network.ts";
import type { Policy } from "../../../policy/policy.ts";
import { limitsInWritable, type PathRule, writableTrees } from "../../grants/rules.ts";
import type { SandboxSpec } from "../../grants/spec.ts";
import { DEVICES, KERNEL_FACTS } from "../../grants/system.ts";
import {
  fileRightsAt,
  NET,
  RIGHTS,
  scopesAt,
  SINCE,
} from "../../linux_kernel/plan/landlock_abi.ts";
import type { TierPlan, TierVerdicts } from "../../linux_kernel/plan/tier_plan.ts";
import { landlockGrants, type ListFolder } from "./landlock_grants.ts";
import type { LandlockRuleset } from "../../linux_kernel/plan/helper_plan.ts";

export const LANDLOCK_LABEL = "linux/landlock";

export const STRONGER_TIER = "use linux/namespaces; if this host lacks it, toolsrv doctor says why";

function proxiedVerdict(abi: number): Verdict {
  const reason = abi >= SINCE.tcp
    ? "Landlock filters TCP by port alone, so a tool that ignores the proxy can reach any host " +
      "on the proxy's port and the forwarded ones, and can listen"
    : `Landlock ABI ${abi} does not filter TCP, so a tool that ignores the proxy can reach any host`;
  return degraded(reason, STRONGER_TIER);
}

export function landlockVerdicts(
  abi: number,
  policy: Policy = {},
  rules: readonly PathRule[] = [],
): TierVerdicts {
  const exposed = limitsInWritable(rules).find(({ origin }) =>
    ["home", "root-only", "interop"].includes(origin)
  );
  return {
    read: exposed
      ? degraded(`${exposed.path} lies in a writable tree`, "grant a narrower folder")
      : ENFORCED,
    write: ENFORCED,
    metadata: unsupported(
      "Landlock does not stop chmod, utime or xattr calls on the user's files outside",
      STRONGER_TIER,
    ),
    protect: unsupported(
      "Landlock cannot make a path read-only inside a writable tree, so git's hooks and config " +
        "are put back afterwards",
      STRONGER_TIER,
    ),
    hide: degraded(
      "Landlock keeps a hidden file from being read, except inside a writable tree, but its name " +
        "still shows",
      STRONGER_TIER,
    ),
    network: needsProxy(policy) ? proxiedVerdict(abi) : ENFORCED,
    sockets: ENFORCED,
    processes: abi >= SINCE.scopes ? ENFORCED : unsupported(
      `Landlock ABI ${abi} lets tools signal the user's other processes`,
      STRONGER_TIER,
    ),
    disk: unsupported("temp space is a plain folder, with no bound of its own", STRONGER_TIER),
  };
}

/** Ordinary work that fails on this tier. */
export function landlockLimitations(abi: number): string[] {
  return [
    "/tmp and /dev/shm are shared with the host, so they are closed: programs must honour TMPDIR, " +
    "and POSIX shared memory and semaphores (Python's process pools) fail",
    "System V IPC fails, as does changing another process's priority, affinity or limits",
    "an allowlist and `ports` need --accept network, since a tool can go round the proxy",
    "there is no private loopback: a test that listens there needs its port in `ports.publish`, " +
    "or network: open if it picks one at random",
    "drives and managed files are refused, and a sandbox has four terminals at most",
    "tools see the names and command lines of the host's processes",
    ...abi < SINCE.unix
      ? ["tools cannot make Unix sockets, only socket pairs (before Linux 7.1)"]
      : [],
    ...abi < SINCE.truncate
      ? ["truncate(2) by path fails; ftruncate works (before Linux 6.2)"]
      : [],
    ...abi < SINCE.refer
      ? [
        "renames and links across directories fail, which breaks npm and cargo (before Linux 5.19)",
      ]
      : [],
  ];
}

/** Refuses what only mounts could do. */
export function refuseUnfit(
  { rules, deliveries }: Pick<SandboxSpec, "rules" | "deliveries">,
  label: string,
): void {
  const exposed = limitsInWritable(rules).find((rule) => rule.origin === "ollie");
  if (exposed) {
    const tree = writableTrees(rules).find((path) => isWithin(exposed.path, path));
    throw new SandboxRefused(
      `${tree} cannot be made writable: it holds Ollie's own ${exposed.path}, and ${label} ` +
        "cannot keep tools out of that. Use a project's folder, not one above it.",
    );
  }
  if (deliveries.length > 0) {
    throw new SandboxRefused(
      `${label} cannot deliver drives or managed files, which need mounts. Remedy: ${STRONGER_TIER}.`,
    );
  }
}

export interface LandlockHost {
  readonly abi: number;
  readonly temp: string;
  /** Where toolsrv's proxy listens, if the policy needs it. */
  readonly proxyPort?: number;
  readonly list: ListFolder;
}

/** The rights to files that `rules` come to. It leaves the network alone. */
export function landlockRuleset(
  rules: readonly PathRule[],
  { abi, temp, list }: LandlockHost,
): LandlockRuleset {
  const optional = (rights: number) => (path: string) => ({
    path,
    rights,
    optional: true as const,
  });
  return {
    fileRights: fileRightsAt(abi),
    networkRights: 0,
    scopes: scopesAt(abi),
    grants: [
      ...landlockGrants(rules, list),
      { path: temp, rights: RIGHTS.write },
      // Landlock still denies other processes' memory, environment and descriptors.
      { path: "/proc", rights: RIGHTS.read },
      ...[...KERNEL_FACTS, "/sys/fs/cgroup"].map(optional(RIGHTS.read)),
      ...DEVICES.map(optional(RIGHTS.device)),
    ],
    ports: [],
  };
}

export function planLandlock(
  spec: Pick<SandboxSpec, "policy" | "rules" | "deliveries">,
  host: LandlockHost,
): TierPlan {
  const [{ policy, rules }, { abi, temp, proxyPort }] = [spec, host];
  refuseUnfit(spec, LANDLOCK_LABEL);
  const filtersPorts = proxyPort !== undefined && abi >= SINCE.tcp;
  const ports = filtersPorts
    ? [proxyPort, ...reachablePorts(policy), ...policy.ports?.publish ?? []]
    : [];
  return {
    verdicts: landlockVerdicts(abi, policy, rules),
    notes: [],
    temp,
    privateNetwork: false,
    landlock: {
      ...landlockRuleset(rules, host),
      networkRights: filtersPorts ? NET.CONNECT_TCP : 0,
      ports: ports.map((port) => ({ port, rights: NET.CONNECT_TCP })),
    },
    seccomp: {
      internet: policy.network === "open" ? "any" : proxyPort === undefined ? "none" : "tcp",
      unixSockets: abi >= SINCE.unix,
      sharesProcesses: true,
      guardTruncation: abi < SINCE.truncate,
    },
  };
}
