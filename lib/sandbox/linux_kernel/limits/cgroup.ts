/** Reads and writes a cgroup's files, for cgroup v1 and v2. */
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { attempt, messageOf } from "../../../base/errors.ts";
import { libc, SIGKILL } from "../../../host/ffi/libc.ts";
import { exists } from "../../../host/files/probes.ts";
import type { Resource } from "./decide.ts";

export interface Cgroup {
  readonly version: 1 | 2;
  readonly path: string;
}

/** The name of a sandbox's cgroup or systemd scope. */
export const SANDBOX_CGROUP = /^ollie-[0-9a-f]{10}(\.scope)?$/;

const PERIOD_US = 100_000;
const LARGEST_PAGE = 65536;
const MOST_PIDS = 4 * 1024 ** 2;
const TIMEOUT_MS = 5000;

export const read = ({ path }: Cgroup, file: string): string =>
  attempt(() => Deno.readTextFileSync(`${path}/${file}`)) ?? "";

export function write({ path }: Cgroup, file: string, value: string | number): void {
  try {
    Deno.writeTextFileSync(join(path, file), String(value), { create: false });
  } catch (error) {
    throw new Error(`${join(path, file)} did not take ${value}: ${messageOf(error)}`);
  }
}

/** Reads one number from a file of `name value` lines. */
export function counter(cgroup: Cgroup, file: string, name: string): number {
  return Number(new RegExp(`^${name} (\\d+)`, "m").exec(read(cgroup, file))?.[1] ?? 0);
}

export function swapFile({ version }: Pick<Cgroup, "version">): string {
  return version === 1 ? "memory.memsw.limit_in_bytes" : "memory.swap.max";
}

/** Writes a limit, and reads it back to check that it was applied. */
function cap(cgroup: Cgroup, file: string, value: number, suffix = ""): void {
  write(cgroup, file, value + suffix);
  if (!(parseInt(read(cgroup, file)) <= value)) throw new Error(`${file} ignored ${value}`);
}

function capMemory(cgroup: Cgroup, amount: number): void {
  const bytes = Math.ceil(amount / LARGEST_PAGE) * LARGEST_PAGE;
  const isV1 = cgroup.version === 1;
  cap(cgroup, isV1 ? "memory.limit_in_bytes" : "memory.max", bytes);
  if (exists(join(cgroup.path, swapFile(cgroup)))) cap(cgroup, swapFile(cgroup), isV1 ? bytes : 0);
  // oom_kill_disable is inherited, and would make a tool at the limit hang instead of die.
  if (isV1 && counter(cgroup, "memory.oom_control", "oom_kill_disable")) {
    write(cgroup, "memory.oom_control", 0);
  }
}

function capCpu(cgroup: Cgroup, cores: number): void {
  const quota = Math.round(cores * PERIOD_US);
  if (cgroup.version === 2) return cap(cgroup, "cpu.max", quota, ` ${PERIOD_US}`);
  write(cgroup, "cpu.cfs_period_us", PERIOD_US);
  // Version 1 refuses a quota above an ancestor's.
  let least = quota;
  for (let above = cgroup; read(above, "cpu.cfs_period_us");) {
    above = { ...above, path: join(above.path, "..") };
    const share = Number(read(above, "cpu.cfs_quota_us")) /
      Number(read(above, "cpu.cfs_period_us"));
    if (share > 0) least = Math.min(least, Math.floor(share * PERIOD_US));
  }
  cap(cgroup, "cpu.cfs_quota_us", least);
  if (read(cgroup, "cpu.cfs_quota_us").startsWith("-")) throw new Error("the quota was ignored");
}

/** Throws unless the kernel applied the limit. */
export function setLimit(cgroup: Cgroup, resource: Resource, amount: number): void {
  if (resource === "memory") capMemory(cgroup, amount);
  else if (resource === "cpu") capCpu(cgroup, amount);
  else cap(cgroup, "pids.max", Math.min(amount, MOST_PIDS));
}

/** The cgroup's current usage. Memory excludes the page cache, which is reclaimable. */
export function usage(cgroup: Cgroup, resource: Resource): number {
  if (resource === "tasks") return Number(read(cgroup, "pids.current"));
  if (resource === "cpu") return 0;
  return counter(cgroup, "memory.stat", cgroup.version === 1 ? "rss" : "anon");
}

/** How many processes were killed for memory, or forks refused. */
export function timesHit(cgroup: Cgroup, resource: "memory" | "tasks"): number {
  if (resource === "tasks") return counter(cgroup, "pids.events", "max");
  return counter(cgroup, cgroup.version === 1 ? "memory.oom_control" : "memory.events", "oom_kill");
}

/** The control file and the value that freeze or thaw a cgroup. */
export function freezeWrite({ version }: Cgroup, frozen: boolean): [string, string] {
  if (version === 1) return ["freezer.state", frozen ? "FROZEN" : "THAWED"];
  return ["cgroup.freeze", frozen ? "1" : "0"];
}

function killMembers(cgroup: Cgroup): void {
  attempt(() => write(cgroup, "cgroup.kill", 1));
  // A process of another PID namespace is listed as 0, which to `kill` means our own group.
  const members = read(cgroup, "cgroup.procs").split("\n").map(Number).filter((pid) => pid > 1);
  for (const pid of members) libc().kill(pid, SIGKILL);
  // In cgroup v1, a frozen process gets the signal only once it is thawed.
  attempt(() => write(cgroup, ...freezeWrite(cgroup, false)));
}

/** Kills every process in the cgroups, frozen or not, and removes them. Returns true on success. */
export async function removeCgroups(cgroups: readonly Cgroup[]): Promise<boolean> {
  const deadline = performance.now() + TIMEOUT_MS;
  for (let left = cgroups; performance.now() < deadline; await delay(1)) {
    for (const { path } of left) attempt(() => Deno.removeSync(path));
    left = left.filter(({ path }) => exists(path));
    if (left.length === 0) return true;
    left.forEach(killMembers);
  }
  return false;
}
