import { attempt } from "../../base/errors.ts";
import { checked, cString, libc } from "../ffi/libc.ts";
import {
  childSignalSet,
  linuxLibc,
  O_CLOEXEC,
  O_NOCTTY,
  O_NONBLOCK,
  O_RDWR,
  prctl,
  RLIMIT_LOCKS,
} from "../ffi/libc_linux.ts";
import type { OperatingSystem, ProcessEntry } from "./os.ts";

const F_SETFD = 2;
const F_SETFL = 4;
const F_SETPIPE_SZ = 1031;
const TIOCSWINSZ = 0x5414n;
const TIOCSPTLCK = 0x40045431n;
const PR_SET_DUMPABLE = 4;
const PR_SET_CHILD_SUBREAPER = 36;
const POSIX_SPAWN = { SETSIGDEF: 0x04, SETSIGMASK: 0x08, SETSID: 0x80 };

// The fallback for tags on gVisor, which forbids setting RLIMIT_LOCKS and ignores RLIMIT_RSS.
const RLIMIT_RSS = 5;
let tagLimit = RLIMIT_LOCKS;
const FIRST_TAG = 1n << 32n;

function lockLimit(pid: number): BigUint64Array<ArrayBuffer> | undefined {
  const limit = new BigUint64Array(2);
  return linuxLibc().prlimit(pid, tagLimit, null, limit) === 0 ? limit : undefined;
}

export function processEntry(pid: number): ProcessEntry | undefined {
  const stat = attempt(() => Deno.readTextFileSync(`/proc/${pid}/stat`));
  if (!stat) return undefined;
  // Skip the command name, which a process chooses and may fill with brackets and spaces.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  // A process whose main thread has exited shows as a zombie while its other threads run.
  const zombie = fields[0] === "Z" && Number(fields[17]) <= 1;
  return { pid, parent: Number(fields[1]), group: Number(fields[2]), zombie };
}

export const linux: OperatingSystem = {
  spawnFlags: POSIX_SPAWN.SETSIGDEF | POSIX_SPAWN.SETSIGMASK | POSIX_SPAWN.SETSID,

  pipe() {
    const ends = new Int32Array(2);
    checked(linuxLibc().pipe2(ends, O_CLOEXEC), "making a pipe");
    return [ends[0]!, ends[1]!];
  },

  setNonblocking(fd) {
    checked(linuxLibc().fcntl(fd, F_SETFL, O_NONBLOCK), "setting O_NONBLOCK");
  },

  setCloseOnExec(fd, closes) {
    linuxLibc().fcntl(fd, F_SETFD, Number(closes));
  },

  openTerminal() {
    const master = linuxLibc().open(cString("/dev/ptmx"), O_RDWR | O_NOCTTY | O_CLOEXEC, 0);
    checked(master, "opening a terminal");
    checked(linuxLibc().ioctl(master, TIOCSPTLCK, new Int32Array(1)), "unlocking a terminal");
    return master;
  },

  resizeTerminal(master, columns, rows) {
    linuxLibc().ioctl(master, TIOCSWINSZ, new Uint16Array([rows, columns, 0, 0]));
  },

  growPipe(fd, bytes) {
    linuxLibc().fcntl(fd, F_SETPIPE_SZ, bytes);
  },

  /** SIGCHLD must be blocked in every thread, so the process that execs this one blocks it. */
  watchChildren() {
    const fd = linuxLibc().signalfd(-1, childSignalSet(), O_CLOEXEC | O_NONBLOCK);
    checked(fd, "watching for children");
    const discarded = new Uint8Array(1024);
    return { fd, drain: () => void libc().read(fd, discarded, BigInt(discarded.length)) };
  },

  adoptOrphans() {
    // Process 1 adopts orphans anyway, and gVisor lacks the call.
    if (Deno.pid !== 1) checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "becoming a subreaper");
  },

  forbidTracing() {
    checked(prctl(PR_SET_DUMPABLE, 0), "becoming non-dumpable");
  },

  processes() {
    return Array.from(Deno.readDirSync("/proc"))
      .flatMap(({ name }) => /^\d+$/.test(name) && processEntry(Number(name)) || []);
  },

  tagChildren(tag) {
    const limit = lockLimit(0);
    if (!limit) return;
    limit[0] = FIRST_TAG + BigInt(tag);
    if (linuxLibc().prlimit(0, tagLimit, limit, null) === 0 || tagLimit === RLIMIT_RSS) return;
    tagLimit = RLIMIT_RSS;
    linux.tagChildren(tag);
  },

  tagOf(pid) {
    const soft = lockLimit(pid)?.[0];
    return soft === undefined ? undefined : Number(soft - FIRST_TAG);
  },
};
