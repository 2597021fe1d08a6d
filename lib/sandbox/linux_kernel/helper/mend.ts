/** Makes paths read-only in a sandbox that is running. */
import { bindLibc, checked, cString, libc, SIGKILL } from "../../../host/ffi/libc.ts";
import { linuxLibc, O_CLOEXEC, O_PATH, prctl, syscall } from "../../../host/ffi/libc_linux.ts";
import type { MendPlan } from "../plan/helper_plan.ts";
import { syscallNumber } from "../plan/syscall_numbers.ts";
import { coverReadOnly } from "./mounts.ts";

const processes = bindLibc({
  fork: { parameters: [], result: "i32" },
  madvise: { parameters: ["u64", "u64", "i32"], result: "i32" },
  _exit: { parameters: ["i32"], result: "void" },
});

const AT_FDCWD = -100;
const RESOLVE_NO_SYMLINKS = 4n;
const PR_SET_PDEATHSIG = 1;
const MADV_DOFORK = 11;

/**
 * V8 keeps each page that it maps from a forked child, which needs them all. So the advice is taken
 * back just before the fork, in few calls: one for each stretch between the kernel's own mappings.
 */
function forkWithHeap(): number {
  const { madvise, fork } = processes();
  const stretches: [start: bigint, length: bigint][] = [];
  let start = 0n;
  const own = /^(\w+)-(\w+) .*\[(vvar\w*|stack)\]$/gm;
  for (const [, from, to] of Deno.readTextFileSync("/proc/self/maps").matchAll(own)) {
    stretches.push([start, BigInt(`0x${from}`) - start]);
    start = BigInt(`0x${to}`);
  }
  // Twice, since the first round may itself make V8 map a page.
  for (const stretch of [...stretches, ...stretches]) madvise(stretch[0], stretch[1], MADV_DOFORK);
  return fork();
}

function cover(path: string): boolean {
  const how = new BigUint64Array([BigInt(O_PATH | O_CLOEXEC), 0n, RESOLVE_NO_SYMLINKS]);
  const fd = syscall(syscallNumber("openat2"), AT_FDCWD, cString(path), how, how.byteLength);
  if (fd < 0) return false;
  coverReadOnly(fd, path);
  libc().close(fd);
  return true;
}

/** Returns whether every path was covered. */
export function mend({ pid, readOnly }: MendPlan): boolean {
  const namespaces = ["user", "mnt"].map((name) =>
    checked(linuxLibc().open(cString(`/proc/${pid}/ns/${name}`), O_CLOEXEC, 0), "finding a sandbox")
  );
  // Bound before the fork: the child has none of Deno's other threads, and soon another root.
  const [{ _exit }, { waitpid, close: _close, strerror: _strerror }] = [processes(), libc()];
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  syscall(syscallNumber("setns"), -1, 0);
  // Only a process with one thread may enter a user namespace, and an exec would drop its powers.
  const child = checked(forkWithHeap(), "forking");
  if (child === 0) {
    try {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (const fd of namespaces) checked(syscall(syscallNumber("setns"), fd, 0), "entering it");
      _exit(readOnly.map(cover).every(Boolean) ? 0 : 1);
    } finally {
      _exit(1);
    }
  }
  const status = new Int32Array([-1]);
  waitpid(child, status, 0);
  return status[0] === 0;
}
