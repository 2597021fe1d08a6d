/** Decides each limit's verdict under each runtime, and the amounts to ask the engine for. Pure. */
import { degraded, ENFORCED, unsupported, type Verdict } from "../../../policy/controls.ts";
import type { Policy } from "../../../policy/policy.ts";
import {
  decideLimits,
  type LimitHost,
  type Resource,
  type ResourceLimit,
  type ResourceLimits,
  RESOURCES,
} from "../../linux_kernel/limits/decide.ts";
import type { EngineFacts } from "./engine_facts.ts";
import type { ContainerPlan } from "./run_arguments.ts";
import { type Runtime, switchTo } from "./runtimes.ts";

/** Added to each limit at the start, for the guest and for a runtime's own kernel. */
const ROOM = { memory: 256 * 1024 ** 2, tasks: 64 };

const useRunc = (runtime: Runtime): string => switchTo("oci/runc or linux/namespaces", runtime);

type Facts = Pick<EngineFacts, "kind" | "resources">;

/** Whether toolsrv trims the container's cgroups to the limit once the guest has started. */
export function isTrimmed(resource: Resource, { kind }: Facts, { kernel }: Runtime): boolean {
  return kind === "podman" && (kernel === "host" || (kernel === "gvisor" && resource === "cpu"));
}

function shortfall(resource: Resource, engine: Facts, runtime: Runtime): Verdict {
  if (!engine.resources.includes(resource)) {
    return unsupported(
      `${engine.kind} has no cgroup for ${resource} here`,
      "use cgroup v2 under a systemd user session that delegates it, or run as root",
    );
  }
  if (runtime.kernel !== "host" && resource === "tasks") {
    return unsupported(
      "this runtime's tasks are not the host's, so no cgroup counts them",
      useRunc(runtime),
    );
  }
  if (runtime.kernel === "machine") {
    return degraded("the engine sizes the machine, and nothing checks that size", useRunc(runtime));
  }
  if (resource === "cpu" || isTrimmed(resource, engine, runtime)) return ENFORCED;
  return runtime.kernel === "gvisor"
    ? degraded(
      "the limit has 256MiB added for gVisor, and binds the sandbox as a whole",
      useRunc(runtime),
    )
    : degraded("the limit has room added for the guest, which tools can use too", "use Podman");
}

export function containerLimits(
  stated: Policy["limits"],
  host: LimitHost,
  engine: Facts,
  runtime: Runtime,
): ResourceLimits {
  const wanted = decideLimits(stated, { ...host, cgroups: RESOURCES });
  const limit = (resource: Resource): ResourceLimit => {
    const verdict = shortfall(resource, engine, runtime);
    if (verdict.level === "unsupported") return { verdict, amount: wanted[resource].amount };
    return verdict.level === "enforced" ? wanted[resource] : { ...wanted[resource], verdict };
  };
  return { memory: limit("memory"), tasks: limit("tasks"), cpu: limit("cpu") };
}

export function startingLimits(
  { memory, tasks, cpu }: ResourceLimits,
  engine: Facts,
  runtime: Runtime,
): ContainerPlan["limits"] {
  const leastCpu = isTrimmed("cpu", engine, runtime) ? 1 : 0;
  return {
    memory: memory.by && memory.amount + ROOM.memory,
    tasks: tasks.by && tasks.amount + ROOM.tasks,
    cpu: cpu.by && Math.max(cpu.amount, leastCpu),
  };
}

export function diskVerdict(runtime: Runtime): Verdict {
  return runtime.kernel === "host"
    ? ENFORCED
    : degraded("not every version of this runtime heeds the size of temp space", useRunc(runtime));
}
