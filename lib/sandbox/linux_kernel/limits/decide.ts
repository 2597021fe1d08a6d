/** Chooses a cgroup or an rlimit for each resource, and gives the resulting verdict. Pure. */
import { degraded, ENFORCED, unsupported, type Verdict } from "../../../policy/controls.ts";
import type { Policy } from "../../../policy/policy.ts";

export const RESOURCES = ["memory", "tasks", "cpu"] as const;
export type Resource = typeof RESOURCES[number];

/** Far more than a parallel build needs, and far fewer than would overload a host. */
const DEFAULT_TASKS = 4096;
const TASKS_PER_CORE = 256;
const DEFAULT_MEMORY_SHARE = 0.9;

const GET_CGROUPS = "run Ollie under a systemd user session (loginctl enable-linger), in a " +
  "cgroup delegated to this user, or as root";
const GET_CPU = `${GET_CGROUPS}; systemd before 252 also needs Delegate=cpu in user@.service`;

const TRY_AGAIN =
  "try again: systemd did not answer in time, and is asked anew for the next sandbox";

export interface LimitHost {
  /** The resources that a cgroup made for the sandbox can limit. */
  readonly cgroups: readonly Resource[];
  /** There is swap, and cgroups do not count it. */
  readonly uncountedSwap: boolean;
  readonly isSystemdSlow?: boolean;
  readonly root: boolean;
  readonly hasPrlimit: boolean;
  /** The sandbox has a user namespace, and the kernel counts RLIMIT_NPROC in each (Linux 5.14). */
  readonly countsOwnTasks: boolean;
  readonly totalMemory: number;
  readonly cores: number;
  /** A tree that tools may write and that holds cgroup files. */
  readonly openCgroups?: string;
}

export interface ResourceLimit {
  readonly verdict: Verdict;
  /** Absent when nothing is set. */
  readonly by?: "cgroup" | "rlimit";
  /** In bytes, tasks or cores. */
  readonly amount: number;
}
export type ResourceLimits = Readonly<Record<Resource, ResourceLimit>>;

function byCgroup(amount: number, { openCgroups }: LimitHost, verdict = ENFORCED): ResourceLimit {
  const escapable = degraded(
    `${openCgroups} is writable, so a tool can leave its cgroup or raise its limits`,
    "grant a narrower folder",
  );
  return { verdict: openCgroups ? escapable : verdict, by: "cgroup", amount };
}

function memory(stated: number | undefined, host: LimitHost): ResourceLimit {
  const amount = stated ?? Math.floor(host.totalMemory * DEFAULT_MEMORY_SHARE);
  if (host.cgroups.includes("memory")) {
    const swap = degraded("this kernel's cgroups do not count swap", "boot with swapaccount=1");
    return byCgroup(amount, host, host.uncountedSwap ? swap : ENFORCED);
  }
  if (!host.hasPrlimit) {
    return {
      verdict: unsupported("there is no memory cgroup, and no prlimit", GET_CGROUPS),
      amount,
    };
  }
  const verdict = degraded(
    "there is no memory cgroup, so only a stated limit is set, as RLIMIT_DATA: it binds each " +
      "process apart, and leaves out shared memory",
    GET_CGROUPS,
  );
  // No default RLIMIT_DATA: it counts untouched mappings, of which a sanitizer makes terabytes.
  return { verdict, amount, ...stated !== undefined && { by: "rlimit" } };
}

function tasks(stated: number | undefined, host: LimitHost): ResourceLimit {
  const amount = stated ?? Math.max(DEFAULT_TASKS, TASKS_PER_CORE * host.cores);
  if (host.cgroups.includes("tasks")) return byCgroup(amount, host);
  if (host.root) {
    const remedy = "mount the cgroup tree writable, or run Ollie as an ordinary user";
    const reason = "there is no pids cgroup, and root ignores RLIMIT_NPROC";
    return { verdict: unsupported(reason, remedy), amount };
  }
  const shared = degraded(
    "there is no pids cgroup, and here RLIMIT_NPROC counts all of the user's tasks, so the room " +
      "for tools changes as others come and go",
    `use linux/namespaces on Linux 5.14 or later, or ${GET_CGROUPS}`,
  );
  return { verdict: host.countsOwnTasks ? ENFORCED : shared, by: "rlimit", amount };
}

function cpu(stated: number | undefined, host: LimitHost): ResourceLimit {
  const amount = stated ?? host.cores;
  if (!host.cgroups.includes("cpu")) {
    const reason = "there is no cpu cgroup, and no rlimit bounds a share of the cores";
    return { verdict: unsupported(reason, GET_CPU), amount };
  }
  const limit = byCgroup(amount, host);
  return stated === undefined ? { verdict: limit.verdict, amount } : limit;
}

export function decideLimits(stated: Policy["limits"], host: LimitHost): ResourceLimits {
  const explained = (limit: ResourceLimit): ResourceLimit =>
    host.isSystemdSlow && limit.verdict.level !== "enforced"
      ? { ...limit, verdict: { ...limit.verdict, remedy: TRY_AGAIN } }
      : limit;
  return {
    memory: explained(memory(stated?.memory, host)),
    tasks: explained(tasks(stated?.tasks, host)),
    cpu: explained(cpu(stated?.cpu, host)),
  };
}

export function verdictsOf({ memory, tasks, cpu }: ResourceLimits): Record<Resource, Verdict> {
  return { memory: memory.verdict, tasks: tasks.verdict, cpu: cpu.verdict };
}
