import { messageOf } from "../../../base/errors.ts";
import { cString } from "../../../host/ffi/libc.ts";
import { linuxLibc, O_RDWR, RLIMIT_LOCKS } from "../../../host/ffi/libc_linux.ts";
import type { LimitsPlan } from "../plan/helper_plan.ts";

/** Joins the sandbox's cgroups and takes its mark, both of which every tool inherits. */
export function enterLimits({ join, mark }: LimitsPlan): void {
  for (const file of join) {
    try {
      Deno.writeTextFileSync(file, "0", { create: false });
    } catch (error) {
      throw new Error(`joining a cgroup by ${file}: ${messageOf(error)}`);
    }
  }
  // It only helps to clean up after a crash, so a lower limit from outside is no reason to stop.
  if (mark) linuxLibc().prlimit(0, RLIMIT_LOCKS, new BigUint64Array(2).fill(BigInt(mark)), null);
}

/** The guest's own OOM score, which it could not open once confined. Negative if there is none. */
export function openOomScore(): number {
  return linuxLibc().open(cString("/proc/self/oom_score_adj"), O_RDWR, 0);
}
