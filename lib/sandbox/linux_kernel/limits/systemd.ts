/** Where systemd manages cgroup v2, a sandbox starts in a scope that systemd creates. */
import { exists } from "../../../host/files/probes.ts";
import { runToEnd } from "../../../host/processes/piped_child.ts";
import { findInstalledProgram, isBeyondReach } from "../../../host/processes/programs.ts";
import type { Resource } from "./decide.ts";
import { type CgroupMount, listed, locate } from "./hierarchies.ts";

const PROBE_TIMEOUT_MS = 3000;
const BUS_VARIABLES = ["XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];

export interface Systemd {
  readonly resources: readonly Resource[];
  /** The variables that systemd-run needs to reach the service manager. */
  readonly env: Readonly<Record<string, string>>;
}

/** A command prefix that runs in a new scope. systemd-run execs the command, so the pid is kept. */
export function scopePrefix(
  unit: string,
  { memory, tasks, cpu }: Partial<Record<Resource, number>>,
  writable: readonly string[],
): string[] {
  const program = findInstalledProgram("systemd-run");
  if (!program || !isBeyondReach(program, writable)) {
    throw new Error("systemd-run is missing, or lies in a writable tree");
  }
  const properties = [
    // Without delegation, systemd ends the whole scope when one tool is killed for memory.
    "Delegate=yes",
    ...memory ? [`MemoryMax=${memory}`, "MemorySwapMax=0"] : [],
    ...tasks ? [`TasksMax=${tasks}`] : [],
    ...cpu ? [`CPUQuota=${Math.ceil(cpu * 100)}%`] : [],
  ];
  return [
    ...[program, ...Deno.uid() === 0 ? [] : ["--user"], "--scope", "--quiet", "--collect"],
    ...[`--unit=${unit}`, ...properties.map((property) => `--property=${property}`), "--"],
  ];
}

/** Starts a real scope, and sees which controllers its manager has. */
export async function probeSystemd(mounts: readonly CgroupMount[]): Promise<Systemd | undefined> {
  const cat = exists("/run/systemd/system") && findInstalledProgram("cat");
  if (!cat) return undefined;
  const env = {
    XDG_RUNTIME_DIR: `/run/user/${Deno.uid()}`,
    ...Object.fromEntries(BUS_VARIABLES.flatMap((name) => {
      const value = Deno.env.get(name);
      return value ? [[name, value]] : [];
    })),
  };
  try {
    const prefix = scopePrefix(`ollie-probe-${crypto.randomUUID()}`, {}, []);
    const { stdout } = await runToEnd([...prefix, cat, "/proc/self/cgroup"], PROBE_TIMEOUT_MS, env);
    // Read the manager's cgroup: the scope is gone by now, and its slice may be too.
    const manager = stdout.replace(/(\w+\.slice\/)?ollie-probe-.*/g, "");
    const cgroup = locate(mounts, manager);
    const resources = cgroup ? listed(cgroup, "cgroup.controllers") : [];
    return resources.length > 0 ? { resources, env } : undefined;
  } catch {
    return undefined;
  }
}
