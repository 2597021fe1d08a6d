/** Changes a sandbox that is running. */
import { bindLibc, checked, cString, libc, SIGKILL } from "../../../host/ffi/libc.ts";
import { linuxLibc, O_CLOEXEC, O_PATH, prctl, syscall } from "../../../host/ffi/libc_linux.ts";
import type { MendPlan } from "../plan/helper_plan.ts";
import { syscallNumber } from "../plan/syscall_numbers.ts";
import { moveOnto, readOnlyCopy, writableCopy } from "./mounts.ts";
import { addressAdder } from "./network.ts";

const processes = bindLibc({
  fork: { parameters: [], result: "i32" },
  madvise: { parameters: ["u64", "u64", "i32"], result: "i32" },
  mkdirat: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  _exit: { parameters: ["i32"], result: "void" },
});

const AT_FDCWD = -100;
const RESOLVE_NO_SYMLINKS = 4n;
const O_CREAT = 0o100;
const CLONE_NEWNS = 0x20000;
const FSPICK_EMPTY_PATH = 8;
const FSCONFIG_CMD_RECONFIGURE = 7;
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

/** Follows no link. Negative on failure. */
function open(path: string, folder = AT_FDCWD, flags = O_PATH): number {
  const mode = flags === O_CREAT ? 0o444n : 0n;
  const how = new BigUint64Array([BigInt(flags | O_CLOEXEC), mode, RESOLVE_NO_SYMLINKS]);
  return syscall(syscallNumber("openat2"), folder, cString(path), how, how.byteLength);
}

function cover(path: string): boolean {
  const fd = open(path);
  if (fd < 0) return false;
  moveOnto(readOnlyCopy(fd, path), fd, path);
  libc().close(fd);
  return true;
}

/** A file system drops the names that it has cached whenever it is reconfigured. */
function reconfigure(path: string): void {
  const picked = syscall(syscallNumber("fspick"), open(path), cString(""), FSPICK_EMPTY_PATH);
  syscall(syscallNumber("fsconfig"), picked, FSCONFIG_CMD_RECONFIGURE);
}

/** The sandbox's root is read-only, so what is missing is made through a writable copy of it. */
function makeMountPoint(path: string, isFolder: boolean): void {
  const names = path.split("/").slice(1);
  let folder = open("/");
  for (let next; names.length > 0 && (next = open(names[0]!, folder)) >= 0; names.shift()) {
    folder = next;
  }
  if (names.length > 0) folder = writableCopy(folder, path);
  names.forEach((name, index) => {
    if (!isFolder && index === names.length - 1) return open(name, folder, O_CREAT);
    processes().mkdirat(folder, cString(name), 0o755);
    folder = checked(open(name, folder), `making ${path}`);
  });
}

/** Returns whether all of the plan was carried out. */
export function mend({ pid, readOnly = [], refresh = [], show, address }: MendPlan): boolean {
  const [user, mounts, network] = ["user", "mnt", "net"].map((name) =>
    checked(linuxLibc().open(cString(`/proc/${pid}/ns/${name}`), O_CLOEXEC, 0), "finding a sandbox")
  ) as [number, number, number];
  const enter = (fd: number): number =>
    checked(syscall(syscallNumber("setns"), fd, 0), "entering it");
  // Bound before the fork: the child has none of Deno's other threads, and soon another root.
  const { _exit, mkdirat: _mkdirat } = processes();
  const { waitpid, close: _close, strerror: _strerror } = libc();
  const addAddress = addressAdder();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  syscall(syscallNumber("setns"), -1, 0);
  // Only a process with one thread may enter a user namespace, and an exec would drop its powers.
  const child = checked(forkWithHeap(), "forking");
  if (child === 0) {
    try {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      enter(user);
      if (address) {
        enter(network);
        addAddress(address);
      }
      // The host's files can be copied only from a mount namespace that this user namespace owns.
      if (show) {
        checked(syscall(syscallNumber("unshare"), CLONE_NEWNS), "copying the host's mounts");
      }
      const tree = show && readOnlyCopy(checked(open(show.path), "opening it"), show.path);
      enter(mounts);
      if (show) {
        makeMountPoint(show.path, show.isFolder);
        moveOnto(tree!, open(show.path), show.path);
      }
      refresh.forEach(reconfigure);
      _exit(readOnly.map(cover).every(Boolean) ? 0 : 1);
    } finally {
      _exit(1);
    }
  }
  const status = new Int32Array([-1]);
  waitpid(child, status, 0);
  return status[0] === 0;
}
