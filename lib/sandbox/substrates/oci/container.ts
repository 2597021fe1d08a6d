/** Freezes, limits and removes one sandbox's container, after the engine's `run` has started. */
import { setTimeout as delay } from "node:timers/promises";
import { libc, WNOHANG } from "../../../host/ffi/libc.ts";
import { smallText } from "../../../host/files/probes.ts";
import type { Freezer } from "../../contract/launcher.ts";
import { setLimit, usage } from "../../linux_kernel/limits/cgroup.ts";
import type { Resource, ResourceLimits } from "../../linux_kernel/limits/decide.ts";
import {
  cgroupMounts,
  type CgroupsByUse,
  CONTROLLERS,
  locate,
} from "../../linux_kernel/limits/hierarchies.ts";
import { LimitHits } from "../../linux_kernel/limits/hits.ts";
import type { Engine } from "./engine.ts";
import { containerName, SANDBOX_LABEL } from "./run_arguments.ts";

const MONITOR_TIMEOUT_MS = 5000;
const [REMOVAL_ROUNDS, ROUND_MS] = [20, 250];

/** Kills and removes the sandbox's container, paused or not. Throws if it is still there. */
export async function removeContainer(engine: Engine, ref: string): Promise<void> {
  const atOnce = engine.kind === "podman" ? ["--time=0"] : [];
  const remove = (): Promise<string> =>
    engine.ask("rm", "--force", "--volumes", ...atOnce, containerName(ref));
  await remove().catch(async () => {
    // The container runs with --rm, so the engine may have removed it already.
    if (!await engine.ask("ps", "--all", "--quiet", `--filter=label=${SANDBOX_LABEL}=${ref}`)) {
      return;
    }
    await engine.ask("unpause", containerName(ref)).catch(() => {});
    await remove();
  });
}

/** Waits for conmon, which cleans up after the container, and reaps it if it is toolsrv's child. */
export async function monitorEnded(pidFile: string): Promise<void> {
  const pid = Number(smallText(pidFile));
  if (!(pid > 1)) return;
  const deadline = performance.now() + MONITOR_TIMEOUT_MS;
  while (smallText(`/proc/${pid}/cmdline`).includes(pidFile) && performance.now() < deadline) {
    await delay(5);
  }
  if (smallText(`/proc/${pid}/comm`).startsWith("conmon")) libc().waitpid(pid, null, WNOHANG);
}

export class Container implements Freezer {
  readonly hits: LimitHits;
  readonly #cgroups: CgroupsByUse = {};

  constructor(
    private readonly engine: Engine,
    private readonly ref: string,
    private readonly limits: ResourceLimits,
  ) {
    this.hits = new LimitHits(limits, this.#cgroups);
  }

  async freeze(): Promise<void> {
    await this.engine.ask("pause", containerName(this.ref));
  }

  async thaw(): Promise<void> {
    await this.engine.ask("unpause", containerName(this.ref));
  }

  /** Repeats until `run` has `ended`, since the engine may still be creating the container. */
  async remove(ended: Promise<unknown>): Promise<void> {
    let running = true;
    ended.then(() => running = false);
    for (let round = 0; round < REMOVAL_ROUNDS; round++) {
      await removeContainer(this.engine, this.ref);
      if (running) await Promise.race([ended, delay(ROUND_MS, undefined, { ref: false })]);
      if (!running) return;
    }
  }

  /** The host pid of the container's first process, and the engine's id for the container. */
  async identify(): Promise<{ pid: number; id: string }> {
    const format = "--format={{.State.Pid}} {{.Id}}";
    const answer = await this.engine.ask("container", "inspect", format, containerName(this.ref));
    const [pid, id = ""] = answer.split(" ");
    return { pid: Number(pid), id };
  }

  /** Lowers each cgroup limit to the policy's amount plus what the started guest uses. */
  trim(resources: readonly Resource[], { pid, id }: { pid: number; id: string }): void {
    const mounts = cgroupMounts(smallText("/proc/self/mountinfo"));
    const membership = smallText(`/proc/${pid}/cgroup`);
    for (const resource of resources) {
      const cgroup = locate(mounts, membership, CONTROLLERS[resource]) ??
        locate(mounts, membership);
      if (!id || !cgroup?.path.includes(id)) {
        throw new Error(`the container has no cgroup of its own for ${resource}`);
      }
      setLimit(cgroup, resource, this.limits[resource].amount + usage(cgroup, resource));
      this.#cgroups[resource] = cgroup;
    }
  }
}
