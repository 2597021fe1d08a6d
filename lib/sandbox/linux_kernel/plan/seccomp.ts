/** The system calls that seccomp denies, to close what Landlock and namespaces leave open. */
import { EACCES, EPERM } from "../../../host/ffi/libc.ts";
import { ENOSYS } from "../../../host/ffi/libc_linux.ts";
import {
  anyBit,
  type Condition,
  noneOf,
  oneOf,
  refuse,
  refuseAll,
  type SyscallRule,
} from "./bpf.ts";

export interface SeccompOptions {
  /** Which Internet sockets may be made. */
  readonly internet: "none" | "tcp" | "any";
  /** Allow Unix sockets, because another mechanism keeps them from reaching outside. */
  readonly unixSockets: boolean;
  /** True when the sandbox shares the host's process ids and IPC keys. */
  readonly sharesProcesses: boolean;
  /** True when only Landlock guards files, and its ABI is too old to restrict truncation. */
  readonly guardTruncation: boolean;
}

// The errno of a kernel that lacks an address family, which programs handle gracefully.
const EAFNOSUPPORT = 97;
const EOPNOTSUPP = 95;

export const AF = { UNIX: 1, INET: 2, INET6: 10, NETLINK: 16 };
export const SOCK = { STREAM: 1, DGRAM: 2, SEQPACKET: 5, TYPE_MASK: 0xf };
export const IPPROTO_TCP = 6;
const TCP_FASTOPEN_CONNECT = 30;
const NETLINK_ROUTE = 0;
const MSG_FASTOPEN = 0x20000000;
const TIOCSTI = 0x5412;
const TIOCLINUX = 0x541c;
const CLONE_NEW_ANY = 0x7e020000;
const CLONE_NEWTIME = 0x80;
const O_TRUNC = 0o1000;
const O_ACCMODE = 3;

const ALWAYS: SyscallRule[] = [
  // seccomp cannot see clone3's flags, nor what io_uring does. ENOSYS makes callers fall back.
  ...refuseAll(ENOSYS, ["clone3", "io_uring_setup", "io_uring_enter", "io_uring_register"]),
  refuse("clone", EPERM, anyBit(0, CLONE_NEW_ANY)),
  refuse("unshare", EPERM, anyBit(0, CLONE_NEW_ANY | CLONE_NEWTIME)),
  ...refuseAll(EPERM, ["setns", "chroot", "pivot_root", "mount", "umount2", "mount_setattr"]),
  ...refuseAll(EPERM, ["open_tree", "open_tree_attr", "move_mount", "open_by_handle_at"]),
  ...refuseAll(EPERM, ["fsopen", "fsconfig", "fsmount", "fspick"]),
  // The user's keyrings hold credentials, and none of our namespaces isolates them.
  ...refuseAll(EPERM, ["add_key", "keyctl", "request_key"]),
  ...refuseAll(EPERM, ["bpf", "perf_event_open", "userfaultfd", "syslog"]),
  refuse("ioctl", EPERM, oneOf(1, [TIOCSTI, TIOCLINUX])),
];

/** Fast Open makes a TCP connection at a send, where no check of `connect` sees it. */
export const FAST_OPEN: SyscallRule[] = [
  refuse("sendto", EOPNOTSUPP, anyBit(3, MSG_FASTOPEN)),
  refuse("sendmsg", EOPNOTSUPP, anyBit(2, MSG_FASTOPEN)),
  refuse("sendmmsg", EOPNOTSUPP, anyBit(3, MSG_FASTOPEN)),
  refuse("setsockopt", EOPNOTSUPP, oneOf(1, [IPPROTO_TCP]), oneOf(2, [TCP_FASTOPEN_CONNECT])),
];

function socketRefusals({ internet, unixSockets }: SeccompOptions): SyscallRule[] {
  const inet = oneOf(0, [AF.INET, AF.INET6]);
  return [
    refuse("socket", EAFNOSUPPORT, noneOf(0, Object.values(AF))),
    refuse("socket", EACCES, oneOf(0, [AF.NETLINK]), noneOf(2, [NETLINK_ROUTE])),
    refuse("socketpair", EAFNOSUPPORT, noneOf(0, [AF.UNIX])),
    ...unixSockets ? [] : [
      refuse("socket", EACCES, oneOf(0, [AF.UNIX])),
      // One end of a datagram pair can send to any address, and a RAW pair is a datagram pair.
      refuse("socketpair", EACCES, noneOf(1, [SOCK.STREAM, SOCK.SEQPACKET], SOCK.TYPE_MASK)),
    ],
    ...internet === "none" ? [refuse("socket", EACCES, inet)] : [],
    ...internet !== "tcp" ? [] : [
      // Landlock checks only plain TCP's connect, and not SCTP, MPTCP or Fast Open.
      refuse("socket", EACCES, inet, noneOf(1, [SOCK.STREAM], SOCK.TYPE_MASK)),
      refuse("socket", EACCES, inet, noneOf(2, [0, IPPROTO_TCP])),
      ...FAST_OPEN,
    ],
  ];
}

const PRIO_PROCESS = 0;
const IOPRIO_WHO_PROCESS = 1;

/** Landlock's scopes stop signals, but not these ways to act on another process of the user's. */
export const ON_OTHER_PROCESSES: SyscallRule[] = [
  refuse("prlimit64", EPERM, noneOf(0, [0]), noneOf(2, [0])),
  refuse("prlimit64", EPERM, noneOf(0, [0]), { ...noneOf(2, [0]), high: true }),
  refuse("setpriority", EPERM, noneOf(0, [PRIO_PROCESS])),
  refuse("setpriority", EPERM, noneOf(1, [0])),
  refuse("ioprio_set", EPERM, noneOf(0, [IOPRIO_WHO_PROCESS])),
  refuse("ioprio_set", EPERM, noneOf(1, [0])),
  ...(["sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler"] as const)
    .map((call) => refuse(call, EPERM, noneOf(0, [0]))),
  ...refuseAll(EPERM, ["migrate_pages", "mq_open", "mq_unlink"]),
  ...refuseAll(EPERM, ["shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl"]),
  ...refuseAll(EPERM, ["msgget", "msgsnd", "msgrcv", "msgctl"]),
];

// Access modes 0 and 3 ask Landlock for no right to write, yet O_TRUNC empties the file.
const truncatesUnseen = (argument: number): Condition =>
  oneOf(argument, [O_TRUNC, O_TRUNC | O_ACCMODE], O_TRUNC | O_ACCMODE);

export const TRUNCATION: SyscallRule[] = [
  refuse("truncate", EACCES),
  refuse("open", EACCES, truncatesUnseen(1)),
  refuse("openat", EACCES, truncatesUnseen(2)),
  refuse("openat2", ENOSYS),
];

export function seccompRefusals(options: SeccompOptions): SyscallRule[] {
  return [
    ...ALWAYS,
    ...socketRefusals(options),
    ...options.sharesProcesses ? ON_OTHER_PROCESSES : [],
    ...options.guardTruncation ? TRUNCATION : [],
  ];
}
