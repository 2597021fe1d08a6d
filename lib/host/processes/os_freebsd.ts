/** Never run on FreeBSD. The guest is a reaper, so the kernel tracks each process's command. */
import { addressOf, bindLibc, checked } from "../ffi/libc.ts";
import type { OperatingSystem, ProcessEntry } from "./os.ts";
import * as bsd from "./os_bsd.ts";

const calls = bindLibc({
  procctl: { parameters: ["i32", "i64", "i32", "buffer"], result: "i32" },
  getpgid: { parameters: ["i32"], result: "i32" },
  close_range: { parameters: ["u32", "u32", "i32"], result: "i32" },
});

const POSIX_SPAWN = { SETPGROUP: 0x02, SETSIGDEF: 0x10, SETSIGMASK: 0x20 };
const O_NOCTTY = 0x8000;
const P_PID = 0;
const PROC = { REAP_ACQUIRE: 2, REAP_STATUS: 4, REAP_GETPIDS: 5, TRACE_CTL: 7 };
const REAPER_STATUS_OWNED = 1;
const TRACE_DISABLE = 2;
const CLOSE_RANGE_CLOEXEC = 4;
const PIDINFO = { WORDS: 18, VALID: 1, ZOMBIE: 8 };

const tagOfLeader = new Map<number, number>();
/** Maps each pid to the leader of its subtree, as of the last `processes` call. */
const leaderOf = new Map<number, number>();

function control(command: number, data: BufferSource | null, action: string): void {
  checked(calls().procctl(P_PID, BigInt(Deno.pid), command, data), action);
}

/** Every process with its true parent. It starts a program, so it is not for the guest. */
export function processesFromPs(): ProcessEntry[] {
  const args = ["-A", ...["pid=", "ppid=", "pgid=", "state="].flatMap((column) => ["-o", column])];
  const { stdout } = new Deno.Command("/bin/ps", { args, clearEnv: true }).outputSync();
  const rows = new TextDecoder().decode(stdout).matchAll(/^ *(\d+) +(\d+) +(\d+) +(\S)/gm);
  return Array.from(rows, ([, pid, parent, group, state]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    zombie: state === "Z",
  }));
}

/** In a reaper, lists only its descendants, and reports each as its direct child. */
function processes(): ProcessEntry[] {
  const status = new Uint32Array(20);
  control(PROC.REAP_STATUS, status, "counting processes");
  // Any other process would be told of its own reaper's descendants, which are usually init's.
  if (!(status[0]! & REAPER_STATUS_OWNED)) return processesFromPs();
  const room = status[2]! + 64;
  const table = new Int32Array(new ArrayBuffer(room * PIDINFO.WORDS * 4));
  // The request struct is a count, padding up to 64 bytes, and a pointer.
  const request = new BigUint64Array(9);
  request[0] = BigInt(room);
  request[8] = addressOf(table);
  control(PROC.REAP_GETPIDS, request, "listing processes");
  leaderOf.clear();
  const found: ProcessEntry[] = [];
  for (let at = 0; (table[at + 2] ?? 0) & PIDINFO.VALID; at += PIDINFO.WORDS) {
    const pid = table[at]!;
    const group = calls().getpgid(pid);
    leaderOf.set(pid, table[at + 1]!);
    found.push({
      pid,
      parent: Deno.pid,
      // Tools share the guest's session, so one could join the guest's process group.
      group: group === calls().getpgid(0) ? 0 : group,
      zombie: (table[at + 2]! & PIDINFO.ZOMBIE) !== 0,
    });
  }
  return found;
}

export const freebsd: OperatingSystem = {
  // FreeBSD's posix_spawn has no flag for a new session.
  spawnFlags: POSIX_SPAWN.SETPGROUP | POSIX_SPAWN.SETSIGDEF | POSIX_SPAWN.SETSIGMASK,
  pipe: bsd.pipe,
  setNonblocking: bsd.setNonblocking,
  setCloseOnExec: bsd.setCloseOnExec,
  openTerminal: () => bsd.openMaster(O_NOCTTY),
  resizeTerminal: bsd.resizeTerminal,
  // FreeBSD never makes an opened terminal the controlling one, so script(1) provides one.
  terminalPrefix: () => ["/usr/bin/script", "-q", "/dev/null"],
  growPipe() {},
  watchChildren: () => bsd.watchSignals([bsd.SIGCHLD]),
  adoptOrphans: () => control(PROC.REAP_ACQUIRE, null, "becoming a reaper"),

  forbidTracing() {
    control(PROC.TRACE_CTL, new Int32Array([TRACE_DISABLE]), "forbidding tracing");
    checked(calls().close_range(3, 0xffffffff, CLOSE_RANGE_CLOEXEC), "withholding descriptors");
  },

  processes,
  tagChildren() {},
  tagLeader: (pid, tag) => void tagOfLeader.set(pid, tag),
  tagOf: (pid) => tagOfLeader.get(leaderOf.get(pid) ?? 0),
};
