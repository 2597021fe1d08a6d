/** The process operations that macOS and FreeBSD share. This code has not been run on either. */
import { bindLibc, checked, libc } from "../ffi/libc.ts";

const calls = bindLibc({
  pipe: { parameters: ["buffer"], result: "i32" },
  posix_openpt: { parameters: ["i32"], result: "i32" },
  grantpt: { parameters: ["i32"], result: "i32" },
  unlockpt: { parameters: ["i32"], result: "i32" },
  kqueue: { parameters: [], result: "i32" },
  kevent: { parameters: ["i32", "buffer", "i32", "buffer", "i32", "buffer"], result: "i32" },
});

const UNUSED_REGISTERS = ["i64", "i64", "i64", "i64", "i64", "i64"] as const;
const inRegisters = bindLibc({
  fcntl: { parameters: ["i32", "i32", "i64"], result: "i32" },
  ioctl: { parameters: ["i32", "u64", "buffer"], result: "i32" },
});
/** Apple's arm64 passes variadic arguments on the stack, which is where a ninth argument goes. */
const onStack = bindLibc({
  fcntl: { parameters: ["i32", "i32", ...UNUSED_REGISTERS, "i64"], result: "i32" },
  ioctl: { parameters: ["i32", "u64", ...UNUSED_REGISTERS, "buffer"], result: "i32" },
});
const PADDING = [0n, 0n, 0n, 0n, 0n, 0n] as const;
const usesStack = Deno.build.os === "darwin" && Deno.build.arch === "aarch64";

function fcntl(fd: number, command: number, value: bigint): number {
  return usesStack
    ? onStack().fcntl(fd, command, ...PADDING, value)
    : inRegisters().fcntl(fd, command, value);
}

const F_SETFD = 2;
const F_SETFL = 4;
const O_RDWR = 2;
const O_NONBLOCK = 4n;
const TIOCSWINSZ = 0x80087467n;
const EVFILT_SIGNAL = -6;
const EV_ADD = 1;
/** The size of FreeBSD's `struct kevent`. The macOS struct matches its first half. */
const KEVENT_BYTES = 64;
export const SIGCHLD = 20;

export function setCloseOnExec(fd: number, closes: boolean): void {
  fcntl(fd, F_SETFD, BigInt(closes));
}

export function setNonblocking(fd: number): void {
  checked(fcntl(fd, F_SETFL, O_NONBLOCK), "setting O_NONBLOCK");
}

export function pipe(): [read: number, write: number] {
  const ends = new Int32Array(2);
  checked(calls().pipe(ends), "making a pipe");
  for (const fd of ends) setCloseOnExec(fd, true);
  return [ends[0]!, ends[1]!];
}

/** `noControllingTerminal` is the system's O_NOCTTY. */
export function openMaster(noControllingTerminal: number): number {
  const master = calls().posix_openpt(O_RDWR | noControllingTerminal);
  setCloseOnExec(checked(master, "opening a terminal"), true);
  try {
    checked(calls().grantpt(master), "granting a terminal");
    checked(calls().unlockpt(master), "unlocking a terminal");
    return master;
  } catch (error) {
    libc().close(master);
    throw error;
  }
}

export function resizeTerminal(master: number, columns: number, rows: number): void {
  const size = new Uint16Array([rows, columns, 0, 0]);
  if (usesStack) onStack().ioctl(master, TIOCSWINSZ, ...PADDING, size);
  else inRegisters().ioctl(master, TIOCSWINSZ, size);
}

/** Returns a descriptor that is readable after one of `signals` arrives. `drain` lists them. */
export function watchSignals(signals: number[]): { fd: number; drain(): number[] } {
  const fd = checked(calls().kqueue(), "watching for children");
  const event = new DataView(new ArrayBuffer(KEVENT_BYTES));
  const bytes = new Uint8Array(event.buffer);
  for (const signal of signals) {
    event.setUint32(0, signal, true);
    event.setInt16(8, EVFILT_SIGNAL, true);
    event.setUint16(10, EV_ADD, true);
    checked(calls().kevent(fd, bytes, 1, null, 0, null), "watching for children");
  }
  const noWait = new BigInt64Array(2);
  return {
    fd,
    drain() {
      const sent: number[] = [];
      while (calls().kevent(fd, null, 0, bytes, 1, noWait) > 0) sent.push(event.getUint32(0, true));
      return sent;
    },
  };
}
