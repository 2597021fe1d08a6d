/** Never run on macOS. It has no subreaper, so a command's processes are found by session id. */
import { bindLibc, checked, cString, libc, SIGHUP } from "../ffi/libc.ts";
import type { OperatingSystem, ProcessEntry } from "./os.ts";
import * as bsd from "./os_bsd.ts";

const calls = bindLibc({
  proc_listallpids: { parameters: ["buffer", "i32"], result: "i32" },
  proc_pidinfo: { parameters: ["i32", "i32", "u64", "buffer", "i32"], result: "i32" },
  // The mode is variadic, and is read only with O_CREAT.
  open: { parameters: ["buffer", "i32"], result: "i32" },
  getsid: { parameters: ["i32"], result: "i32" },
  signal: { parameters: ["i32", "usize"], result: "usize" },
});

const POSIX_SPAWN = { SETSIGDEF: 0x04, SETSIGMASK: 0x08, SETSID: 0x400, CLOEXEC_DEFAULT: 0x4000 };
const O_RDWR = 2;
const O_NOCTTY = 0x20000;
const O_CLOEXEC = 0x1000000;
const PROC_PIDT_SHORTBSDINFO = 13;
const SZOMB = 5;
const SIG_IGN = 1n;
const LAUNCHD = 1;
const MAX_PIDS = 100_000;

const tagOfSession = new Map<number, number>();
const tagOf = (pid: number): number | undefined => tagOfSession.get(calls().getsid(pid));

function processEntry(pid: number): ProcessEntry | [] {
  const info = new Uint32Array(16);
  if (calls().proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0n, info, info.byteLength) <= 0) return [];
  // Session leaders with a tag are this process's children, so any other has reused an old pid.
  if (info[1] !== Deno.pid) tagOfSession.delete(pid);
  const stray = info[1] === LAUNCHD && tagOf(pid) !== undefined;
  return { pid, parent: stray ? Deno.pid : info[1]!, group: info[2]!, zombie: info[3] === SZOMB };
}

function processes(): ProcessEntry[] {
  const pids = new Int32Array(MAX_PIDS);
  const count = calls().proc_listallpids(pids, pids.byteLength);
  return Array.from(pids.subarray(0, Math.max(count, 0))).flatMap(processEntry);
}

export const darwin: OperatingSystem = {
  spawnFlags: POSIX_SPAWN.SETSIGDEF | POSIX_SPAWN.SETSIGMASK | POSIX_SPAWN.SETSID |
    POSIX_SPAWN.CLOEXEC_DEFAULT,
  pipe: bsd.pipe,
  setNonblocking: bsd.setNonblocking,
  setCloseOnExec: bsd.setCloseOnExec,
  openTerminal: () => bsd.openMaster(O_NOCTTY),
  // Until the slave is open, XNU answers ENOTTY to the master's size and O_NONBLOCK. Without
  // O_NOCTTY the guest, which leads a session, would take the terminal for its own.
  openSlave: (path) =>
    checked(calls().open(cString(path), O_RDWR | O_NOCTTY | O_CLOEXEC), `opening ${path}`),
  resizeTerminal: bsd.resizeTerminal,
  // posix_spawn opens files before it makes the session, so the leader must reopen the terminal.
  terminalPrefix: (path) => ["/bin/sh", "-c", ': <>"$0"; exec "$@"', path],
  growPipe() {},

  /** Only the guest knows its orphans, so SIGHUP closes its stdin, which makes it kill them. */
  watchChildren() {
    const { fd, drain } = bsd.watchSignals([bsd.SIGCHLD, SIGHUP]);
    calls().signal(SIGHUP, SIG_IGN);
    return { fd, drain: () => void (drain().includes(SIGHUP) && libc().close(0)) };
  },

  adoptOrphans() {},
  // Nothing to do: the Seatbelt profile grants no task port.
  forbidTracing() {},
  processes,
  hasStrays: () => processes().some(({ parent, zombie }) => parent === Deno.pid && !zombie),
  tagChildren() {},
  tagLeader: (pid, tag) => void tagOfSession.set(pid, tag),
  tagOf,
};
