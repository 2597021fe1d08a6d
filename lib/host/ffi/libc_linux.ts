import { addressOf, bindLibc } from "./libc.ts";

/** Variadic functions are bound with fixed arguments, which both Linux ABIs pass alike. */
export const linuxLibc = bindLibc({
  syscall: { parameters: ["i64", "i64", "i64", "i64", "i64", "i64"], result: "i32" },
  prctl: { parameters: ["i32", "u64", "u64", "u64", "u64"], result: "i32" },
  open: { parameters: ["buffer", "i32", "u32"], result: "i32" },
  fcntl: { parameters: ["i32", "i32", "i32"], result: "i32" },
  ioctl: { parameters: ["i32", "u64", "buffer"], result: "i32" },
  pipe2: { parameters: ["buffer", "i32"], result: "i32" },
  prlimit: { parameters: ["i32", "i32", "buffer", "buffer"], result: "i32" },
  signalfd: { parameters: ["i32", "buffer", "i32"], result: "i32" },
  sigprocmask: { parameters: ["i32", "buffer", "buffer"], result: "i32" },
  execve: { parameters: ["buffer", "buffer", "buffer"], result: "i32" },
  gnu_get_libc_version: { parameters: [], result: "pointer" },
});

export const O_RDWR = 2;
export const O_NOCTTY = 0o400;
export const O_NONBLOCK = 0o4000;
export const O_CLOEXEC = 0o2000000;
export const O_PATH = 0o10000000;
export const ENOSYS = 38;
export const LANDLOCK_CREATE_RULESET = 444;
/** The kernel ignores this limit, but it survives fork, exec, setsid and `env -i`: a usable tag. */
export const RLIMIT_LOCKS = 10;

type Argument = number | bigint | BufferSource;

// Buffers passed by address must outlive the call.
let pinned: Argument[] = [];

function words(args: Argument[]): [bigint, bigint, bigint, bigint, bigint] {
  pinned = args;
  const [a = 0n, b = 0n, c = 0n, d = 0n, e = 0n] = pinned.map((argument) =>
    typeof argument === "object" ? addressOf(argument) : BigInt(argument)
  );
  return [a, b, c, d, e];
}

export function syscall(number: number, ...args: Argument[]): number {
  return linuxLibc().syscall(BigInt(number), ...words(args));
}

export function prctl(option: number, ...args: Argument[]): number {
  const [a, b, c, d] = words(args);
  return linuxLibc().prctl(option, a, b, c, d);
}

const SIGCHLD = 17;
export const SIGCONT = 18;

export function childSignalSet(): Uint32Array<ArrayBuffer> {
  const set = new Uint32Array(32);
  set[0] = 1 << (SIGCHLD - 1);
  return set;
}

export const SIG_BLOCK = 0;
const SIG_SETMASK = 2;

/** Runs `spawn` with SIGCHLD blocked. The new process inherits that, as a guest requires. */
export function withChildSignalBlocked<T>(spawn: () => T): T {
  const before = new Uint32Array(32);
  linuxLibc().sigprocmask(SIG_BLOCK, childSignalSet(), before);
  try {
    return spawn();
  } finally {
    linuxLibc().sigprocmask(SIG_SETMASK, before, null);
  }
}

export function kernelIsAtLeast(major: number, minor: number): boolean {
  const [first = 0, second = 0] = Deno.osRelease().split(".").map((part) => parseInt(part));
  return first > major || (first === major && second >= minor);
}
