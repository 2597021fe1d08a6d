/** What stands in where there is no cgroup. */
import { attempt } from "../../../base/errors.ts";
import { checked } from "../../../host/ffi/libc.ts";
import { linuxLibc } from "../../../host/ffi/libc_linux.ts";
import { entriesOf, smallText } from "../../../host/files/probes.ts";
import { childrenOf } from "../../linux_kernel/orphans.ts";

const RLIMIT_DATA = 2;
const RLIMIT_NPROC = 6;

/** A limit never raises the one that toolsrv is under. */
function withinOwn(resource: number, amount: number): bigint {
  const own = new BigUint64Array(2);
  checked(linuxLibc().prlimit(0, resource, null, own), "reading a resource limit");
  return own[0]! < BigInt(amount) ? own[0]! : BigInt(amount);
}

/** The guest's own heap would count against it, so each tool gets it on its way up. */
export function dataLimitPrefix(prlimit: string, bytes: number): string[] {
  return [prlimit, `--data=${withinOwn(RLIMIT_DATA, bytes)}`, "--"];
}

const status = (pid: number | string): string => smallText(`/proc/${pid}/status`);
const threads = (text: string): number => Number(/^Threads:\s*(\d+)/m.exec(text)?.[1] ?? 0);

/** The exact count takes a walk of /proc. The host's total is never lower, and is one read. */
function tasksOfUser(exact: boolean): number {
  const total = !exact && /\/(\d+)/.exec(smallText("/proc/loadavg"))?.[1];
  if (total) return Number(total);
  const mine = new RegExp(`^Uid:\\s*${Deno.uid()}\\s`, "m");
  return entriesOf("/proc").filter(({ name }) => /^\d+$/.test(name)).map(({ name }) => status(name))
    .reduce((sum, text) => sum + (mine.test(text) ? threads(text) : 0), 0);
}

export interface TaskRoom {
  /** The guest, or the `unshare` whose child it is. */
  readonly launched: number;
  readonly inNamespaces: boolean;
  readonly countsOwnTasks: boolean;
  readonly exact: boolean;
}

/** Gives the guest, and so its tools, room for `amount` tasks beyond those that count already. */
export function limitTasks(amount: number, room: TaskRoom): void {
  const guest = room.inNamespaces ? attempt(() => childrenOf(room.launched)[0]) : room.launched;
  if (!guest) throw new Error("its guest was not found, so tasks cannot be limited");
  const used = room.countsOwnTasks ? 1 + threads(status(guest)) : tasksOfUser(room.exact);
  const limit = new BigUint64Array(2).fill(withinOwn(RLIMIT_NPROC, used + amount));
  checked(linuxLibc().prlimit(guest, RLIMIT_NPROC, limit, null), "limiting tasks");
}
