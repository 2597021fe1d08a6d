/** One sandbox's cgroups and rlimits, from before its launch until they are removed. */
import { basename, join } from "node:path";
import { attempt } from "../../../base/errors.ts";
import { lockNewFolder } from "../../../host/files/private_folder.ts";
import { smallText } from "../../../host/files/probes.ts";
import { findHostProgram } from "../../../host/processes/programs.ts";
import { writableTrees } from "../../grants/rules.ts";
import type { SandboxSpec } from "../../grants/spec.ts";
import { type Cgroup, removeCgroups, setLimit, usage } from "../../linux_kernel/limits/cgroup.ts";
import {
  decideLimits,
  type LimitHost,
  type Resource,
  type ResourceLimits,
  RESOURCES,
} from "../../linux_kernel/limits/decide.ts";
import {
  CGROUP_USES,
  type CgroupsByUse,
  distinct,
  locate,
} from "../../linux_kernel/limits/hierarchies.ts";
import { LimitHits } from "../../linux_kernel/limits/hits.ts";
import { canFreeze, type CgroupHost, limitHost } from "../../linux_kernel/limits/host.ts";
import { scopePrefix, setScopeLimits } from "../../linux_kernel/limits/systemd.ts";
import type { LimitsPlan } from "../../linux_kernel/plan/helper_plan.ts";
import { markOf, recordCgroups } from "./crash_marks.ts";
import { CgroupFreezer } from "./freezer.ts";
import { dataLimitPrefix, limitTasks } from "./rlimits.ts";

/** Headroom for the guest's start. Once the guest answers, `tighten` shrinks it to what is used. */
const HEADROOM = { memory: 256 * 1024 ** 2, tasks: 256, cpu: 1 };

export class SandboxLimits {
  readonly limits: ResourceLimits;
  readonly hits: LimitHits;
  readonly freezer: CgroupFreezer | undefined;
  readonly #name: string;
  readonly #writable: readonly string[];
  readonly #facts: LimitHost;
  readonly #cgroups: CgroupsByUse = {};
  readonly #made = new Map<Cgroup, Deno.FsFile>();

  /** Creates the cgroups. One that cannot be created, or rejects its limit, is left out. */
  constructor(
    private readonly host: CgroupHost,
    private readonly spec: SandboxSpec,
    inNamespaces: boolean,
  ) {
    this.#name = `ollie-${basename(spec.stateFolder)}`;
    const drives = spec.deliveries.filter(({ writable }) => writable).map(({ source }) => source);
    this.#writable = [...writableTrees(spec.rules), ...drives];
    this.#facts = limitHost(host, inNamespaces, this.#writable);
    const failed = this.#makeCgroups(decideLimits(spec.policy.limits, this.#facts));
    const cgroups = this.#facts.cgroups.filter((resource) => !failed.includes(resource));
    this.limits = decideLimits(spec.policy.limits, { ...this.#facts, cgroups });
    this.hits = new LimitHits(this.limits, this.#cgroups);
    const freezes = canFreeze(host) && !failed.includes("freeze") && !this.#facts.openCgroups;
    this.freezer = freezes ? new CgroupFreezer(() => this.#cgroups.freeze!) : undefined;
  }

  get plan(): LimitsPlan {
    // Moving one thread is cheap, while moving a process waits for every CPU. Exec ends the rest.
    const entry = ({ path, version }: Cgroup): string =>
      join(path, version === 1 ? "tasks" : "cgroup.procs");
    return { join: distinct(this.#cgroups).map(entry), mark: markOf(this.spec.stateFolder) };
  }

  /** The command prefix that starts the sandbox in a systemd scope, if one is needed. */
  get launchPrefix(): string[] {
    if (!this.host.systemd) return [];
    const amounts = this.#byCgroup().map((r) => [r, this.limits[r].amount + HEADROOM[r]]);
    return scopePrefix(this.#name, Object.fromEntries(amounts), this.#writable);
  }

  get launchEnv(): Readonly<Record<string, string>> {
    return this.host.systemd?.env ?? {};
  }

  get toolPrefix(): string[] {
    const { by, amount } = this.limits.memory;
    if (by !== "rlimit") return [];
    return dataLimitPrefix(findHostProgram("prlimit", this.#writable)!, amount);
  }

  /** Sets each limit to the policy's amount plus what the started guest already uses. */
  async tighten(launched: number, hasParent: boolean): Promise<void> {
    const { systemd } = this.host;
    if (systemd) this.#adoptScope(launched);
    const amounts = this.#byCgroup().map((resource) =>
      [resource, this.limits[resource].amount + usage(this.#cgroups[resource]!, resource)] as const
    );
    if (systemd) {
      await setScopeLimits(this.#name, Object.fromEntries(amounts), systemd, this.#writable);
    }
    for (const [resource, amount] of amounts) setLimit(this.#cgroups[resource]!, resource, amount);
    if (this.limits.tasks.by !== "rlimit") return;
    limitTasks(this.limits.tasks.amount, {
      launched,
      hasParent,
      countsOwnTasks: this.#facts.countsOwnTasks,
      exact: this.spec.policy.limits?.tasks !== undefined,
    });
  }

  /** Kills every process in the cgroups, frozen or not, and removes the cgroups. */
  async release(): Promise<void> {
    this.hits.collect();
    this.hits.scratch = undefined;
    await removeCgroups([...distinct(this.#cgroups), ...this.#made.keys()]);
    await this.freezer?.close();
    for (const lock of this.#made.values()) lock.close();
    this.#made.clear();
  }

  #byCgroup(): Resource[] {
    return RESOURCES.filter((resource) => this.limits[resource].by === "cgroup");
  }

  /** Returns the uses whose cgroup could not be set up. */
  #makeCgroups(wanted: ResourceLimits): string[] {
    const planned: CgroupsByUse = {};
    for (const use of CGROUP_USES) {
      const parent = this.host.parents[use];
      if (!parent || (use !== "freeze" && wanted[use].by !== "cgroup")) continue;
      planned[use] = { ...parent, path: join(parent.path, this.#name) };
    }
    if (distinct(planned).length > 0) recordCgroups(this.spec.stateFolder, distinct(planned));
    for (const cgroup of distinct(planned)) {
      attempt(() => this.#made.set(cgroup, lockNewFolder(cgroup.path, 0o755)));
    }
    const made = Array.from(this.#made.keys(), ({ path }) => path);
    return CGROUP_USES.filter((use) => {
      const cgroup = planned[use];
      if (!cgroup) return false;
      const took = made.includes(cgroup.path) && attempt(() => {
        if (use !== "freeze") setLimit(cgroup, use, wanted[use].amount + HEADROOM[use]);
        return true;
      });
      if (took) this.#cgroups[use] = cgroup;
      return !took;
    });
  }

  #adoptScope(launched: number): void {
    const scope = locate(this.host.mounts, smallText(`/proc/${launched}/cgroup`));
    if (!scope || basename(scope.path) !== `${this.#name}.scope`) {
      throw new Error("systemd did not put it in a scope of its own");
    }
    recordCgroups(this.spec.stateFolder, [scope]);
    for (const use of [...this.#byCgroup(), "freeze" as const]) this.#cgroups[use] = scope;
  }
}
