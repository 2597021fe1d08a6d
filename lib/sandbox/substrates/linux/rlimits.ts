/** Resource limits by rlimit, for hosts with no usable cgroup. */
import { attempt } from "../../../base/errors.ts";
import { checked } from "../../../host/ffi/libc.ts";
import { linuxLibc } from "../../../host/ffi/libc_linux.ts";
import { entriesOf, smallText } from "../../../host/files/probes.ts";
import { childrenOf } from "../../linux_kernel/orphans.ts";

const RLIMIT_DATA = 2;
const RLIMIT_NPROC = 6;

/** Caps `amount` at toolsrv's own limit, so that a sandbox's limit is never higher. */
function withinOwn(resource: number, amount: number): bigint {
  const own = new BigUint64Array(2);
  checked(linuxLibc().prlimit(0, resource, null, own), "reading a resource limit");
  return own[0]! < BigInt(amount) ? own[0]! : BigInt(amount);
}

/** A prefix that sets RLIMIT_DATA for each tool. On the guest, it would count the guest's heap. */
export function dataLimitPrefix(prlimit: string, bytes: number): string[] {
  return [prlimit, `--data=${withinOwn(RLIMIT_DATA, bytes)}`, "--"];
}

const status = (pid: number | string): string => smallText(`/proc/${pid}/status`);
const threads = (text: string): number => Number(/^Threads:\s*(\d+)/m.exec(text)?.[1] ?? 0);

/** Counts the user's tasks by walking /proc. Unless `exact`, the host's total serves as a bound. */
function tasksOfUser(exact: boolean): number {
  const total = !exact && /\/(\d+)/.exec(smallText("/proc/loadavg"))?.[1];
  if (total) return Number(total);
  const mine = new RegExp(`^Uid:\\s*${Deno.uid()}\\s`, "m");
  return entriesOf("/proc").filter(({ name }) => /^\d+$/.test(name)).map(({ name }) => status(name))
    .reduce((sum, text) => sum + (mine.test(text) ? threads(text) : 0), 0);
}

export interface TaskScope {
  /** The pid of the guest or, with `hasParent`, of the `unshare` or broker that is its parent. */
  readonly launched: number;
  readonly hasParent: boolean;
  readonly countsOwnTasks: boolean;
  readonly exact: boolean;
}

/** Lets the guest and its tools start `amount` more tasks than RLIMIT_NPROC counts already. */
export function limitTasks(amount: number, scope: TaskScope): void {
  const guest = scope.hasParent ? attempt(() => childrenOf(scope.launched)[0]) : scope.launched;
  if (!guest) throw new Error("its guest was not found, so tasks cannot be limited");
  const used = scope.countsOwnTasks ? 1 + threads(status(guest)) : tasksOfUser(scope.exact);
  const limit = new BigUint64Array(2).fill(withinOwn(RLIMIT_NPROC, used + amount));
  checked(linuxLibc().prlimit(guest, RLIMIT_NPROC, limit, null), "limiting tasks");
}
