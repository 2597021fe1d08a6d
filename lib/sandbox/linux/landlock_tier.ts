/** Plans `linux/landlock` for any ABI. Pure: the helper makes the system calls. */
import { isWithin } from "../../host/paths.ts";
import { degraded, ENFORCED, SandboxRefused, unsupported, type Verdicts } from "../controls.ts";
import { type PathRule, writableTrees } from "../grants/rules.ts";
import type { Policy } from "../policy.ts";
import type { LandlockRuleset } from "./helper_plan.ts";
import { fileRightsAt, RIGHTS, SCOPE, SINCE } from "./landlock_abi.ts";
import {
  DEVICES,
  KERNEL_FACTS,
  landlockGrants,
  type ListFolder,
  unheldLimits,
} from "./landlock_grants.ts";
import type { SeccompOptions } from "./seccomp.ts";

export const LANDLOCK_LABEL = "linux/landlock";

const NO_MOUNTS = "no remedy on this tier";

export function landlockVerdicts(
  abi: number,
  policy: Policy,
  rules: readonly PathRule[],
): Verdicts {
  const exposed = unheldLimits(rules).find(({ origin }) => ["home", "root-only"].includes(origin));
  const noLimit = unsupported("this tier sets no resource limits", NO_MOUNTS);
  return {
    read: exposed
      ? degraded(`${exposed.path} lies in a writable tree`, "grant a narrower folder")
      : ENFORCED,
    write: ENFORCED,
    metadata: unsupported(
      "Landlock does not stop chmod, utime or xattr calls on the user's files outside",
      NO_MOUNTS,
    ),
    protect: unsupported(
      "Landlock cannot make a path read-only inside a writable tree, so git's hooks and config " +
        "are only checked afterwards",
      NO_MOUNTS,
    ),
    hide: degraded(
      "Landlock cannot hide a path inside a writable tree, and elsewhere its name still shows",
      "move the file out of the granted trees",
    ),
    network: typeof policy.network === "object" && policy.network.allow.length > 0
      ? unsupported("this tier cannot filter by host, so none is reachable", "use network: open")
      : ENFORCED,
    sockets: ENFORCED,
    processes: abi >= SINCE.scopes ? ENFORCED : unsupported(
      `Landlock ABI ${abi} lets tools signal the user's other processes`,
      "use Linux 6.12 or later",
    ),
    memory: noLimit,
    tasks: noLimit,
    cpu: noLimit,
    disk: noLimit,
  };
}

/** Ordinary work that fails on this tier. */
export function landlockLimitations(abi: number): string[] {
  return [
    "/tmp and /dev/shm are shared with the host, so they are closed: programs must honour TMPDIR, " +
    "and POSIX shared memory and semaphores (Python's process pools) fail",
    "System V IPC fails, as does changing another process's priority, affinity or limits",
    "there is no private loopback: a test that listens on one needs network: open",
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

function refuseExposedOllie(rules: readonly PathRule[]): void {
  const exposed = unheldLimits(rules).find((rule) => rule.origin === "ollie");
  if (!exposed) return;
  const tree = writableTrees(rules).find((path) => isWithin(exposed.path, path));
  throw new SandboxRefused(
    `${tree} cannot be made writable: it holds Ollie's own ${exposed.path}, and ${LANDLOCK_LABEL} ` +
      "cannot keep tools out of that. Use a project's folder, not one above it.",
  );
}

export function planLandlock(
  abi: number,
  policy: Policy,
  rules: readonly PathRule[],
  list: ListFolder,
): { landlock: LandlockRuleset; seccomp: SeccompOptions } {
  refuseExposedOllie(rules);
  const optional = (rights: number) => (path: string) => ({
    path,
    rights,
    optional: true as const,
  });
  return {
    landlock: {
      fileRights: fileRightsAt(abi),
      networkRights: 0,
      scopes: abi >= SINCE.scopes ? SCOPE.ABSTRACT_UNIX_SOCKET | SCOPE.SIGNAL : 0,
      grants: [
        ...landlockGrants(rules, list),
        // Landlock keeps other processes' memory, environment and descriptors closed even so.
        { path: "/proc", rights: RIGHTS.read },
        ...[...KERNEL_FACTS, "/sys/fs/cgroup"].map(optional(RIGHTS.read)),
        ...DEVICES.map(optional(RIGHTS.device)),
      ],
      ports: [],
    },
    seccomp: {
      internet: policy.network === "open" ? "any" : "none",
      unixSockets: abi >= SINCE.unix,
      sharesProcesses: true,
      guardTruncation: abi < SINCE.truncate,
    },
  };
}
