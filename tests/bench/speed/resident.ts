/** The memory of a process and its descendants, from Linux's /proc. */
import { attempt } from "../../../lib/base/errors.ts";
import { descendantsOf } from "../../support/processes.ts";

export const family = (pid) => [pid, ...descendantsOf(pid).map((child) => child.pid)];

function total(pids, file, field) {
  const pattern = new RegExp(`^${field}:\\s+(\\d+) kB`, "m");
  return pids.map((pid) => attempt(() => Deno.readTextFileSync(`/proc/${pid}/${file}`)) ?? "")
    .reduce((sum, text) => sum + 1024 * Number(pattern.exec(text)?.[1] ?? 0), 0);
}

export const pss = (pids) => total(pids, "smaps_rollup", "Pss");
export const rss = (pids) => total(pids, "status", "VmRSS");
export const peakRss = (pids) => total(pids, "status", "VmHWM");
