import { messageOf } from "../../../base/errors.ts";
import { cString } from "../../../host/ffi/libc.ts";
import { linuxLibc, O_RDWR, RLIMIT_LOCKS } from "../../../host/ffi/libc_linux.ts";
import type { LimitsPlan } from "../plan/helper_plan.ts";

/** Joins the sandbox's cgroups and sets its crash mark. Every tool inherits both. */
export function enterLimits({ join, mark }: LimitsPlan): void {
  for (const file of join) {
    try {
      Deno.writeTextFileSync(file, "0", { create: false });
    } catch (error) {
      throw new Error(`joining a cgroup by ${file}: ${messageOf(error)}`);
    }
  }
  // The mark only helps clean-up after a crash, so a failure to set it is ignored.
  if (mark) linuxLibc().prlimit(0, RLIMIT_LOCKS, new BigUint64Array(2).fill(BigInt(mark)), null);
}

/** Opens oom_score_adj for the guest, which cannot open it once confined. Negative on failure. */
export function openOomScore(): number {
  return linuxLibc().open(cString("/proc/self/oom_score_adj"), O_RDWR, 0);
}
