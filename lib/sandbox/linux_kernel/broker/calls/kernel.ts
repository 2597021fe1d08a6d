/** The broker's own system calls. A string here holds one byte in each character, as paths are bytes. */
import { addressOf, errno, libc } from "../../../../host/ffi/libc.ts";
import { linuxLibc, O_CLOEXEC, O_PATH } from "../../../../host/ffi/libc_linux.ts";
import { type PortableName, syscallNumber } from "../../plan/syscall_numbers.ts";
import { textOf } from "./bytes.ts";
import { E, Failure } from "./errors.ts";

const ON_X86 = Deno.build.arch === "x86_64";

export const O = {
  ACCMODE: 3,
  CREAT: 0o100,
  EXCL: 0o200,
  TRUNC: 0o1000,
  DIRECTORY: ON_X86 ? 0o200000 : 0o40000,
  NOFOLLOW: ON_X86 ? 0o400000 : 0o100000,
  TMPFILE: 0o20000000,
};
export const AT = {
  FDCWD: -100,
  NOFOLLOW: 0x100,
  REMOVEDIR: 0x200,
  FOLLOW: 0x400,
  EMPTY_PATH: 0x1000,
};
export const TYPE = {
  MASK: 0o170000,
  FIFO: 0o10000,
  LINK: 0o120000,
};
export const PATH_MAX = 4096;

const F_GETFL = 3;
const F_SETFL = 4;
const STATX_BASIC_AND_BIRTH = 0xfff;
const STATX_BIRTH = 0x800;

type Argument = number | bigint | string | BufferSource;

// A buffer for each string, and its address, would cost more than most calls do in the kernel.
const words = new BigInt64Array(new ArrayBuffer(48));
const strings = new Uint8Array(new ArrayBuffer(4 * PATH_MAX));
const stringsAt = addressOf(strings);
const addresses = new WeakMap<BufferSource, bigint>();

/** Returns the call's result, or its errno negated. */
export function trySystem(name: PortableName, ...args: Argument[]): number {
  let used = 0;
  for (let index = 0; index < 5; index++) {
    const each = args[index] ?? 0;
    if (typeof each === "string") {
      if (used + each.length >= strings.length) return -E.NAMETOOLONG;
      words[index] = stringsAt + BigInt(used);
      for (let at = 0; at < each.length; at++) strings[used++] = each.charCodeAt(at);
      strings[used++] = 0;
    } else if (typeof each === "object") {
      if (!addresses.has(each)) addresses.set(each, addressOf(each));
      words[index] = addresses.get(each)!;
    } else words[index] = BigInt(each);
  }
  const number = BigInt(syscallNumber(name));
  const result = linuxLibc().syscall(number, words[0]!, words[1]!, words[2]!, words[3]!, words[4]!);
  return result < 0 ? -errno() : result;
}

export function orFail(result: number): number {
  if (result < 0) throw new Failure(-result);
  return result;
}

export const system = (name: PortableName, ...args: Argument[]): number =>
  orFail(trySystem(name, ...args));

export const close = (fd: number): void => void libc().close(fd);

/** Opens a file without the right to read or write it. Returns the errno negated on failure. */
export const tryOpenPath = (folder: number, path: string, flags = 0): number =>
  trySystem("openat", folder, path, O_PATH | O_CLOEXEC | flags, 0);

/** A path that leads to the open file, whatever becomes of its name. */
export const handleOf = (fd: number): string => `/proc/self/fd/${fd}`;

const scratch = new Uint8Array(PATH_MAX);
const fields = new DataView(scratch.buffer);

export function readLink(folder: number, path: string): string {
  return textOf(scratch.subarray(0, system("readlinkat", folder, path, scratch, PATH_MAX)));
}

let ownDescriptors: number | undefined;

/** What the kernel calls the file that the broker has open as `fd`. */
export function nameOfOpen(fd: number): string {
  return readLink(ownDescriptors ??= orFail(tryOpenPath(AT.FDCWD, "/proc/self/fd")), String(fd));
}

/** Reads the start of a file in /proc. */
export function readProcFile(path: string, most: number): string {
  const fd = system("openat", AT.FDCWD, path, O_CLOEXEC, 0);
  const length = trySystem("read", fd, scratch, most);
  close(fd);
  return textOf(scratch.subarray(0, orFail(length)));
}

export interface Status {
  readonly type: number;
  readonly links: number;
  /** The device and the inode. */
  readonly identity: string;
  /** Milliseconds since 1970. Undefined where the file system does not record it. */
  readonly born: number | undefined;
}

export function statusOf(folder: number, path = "", flags = AT.EMPTY_PATH): Status {
  system("statx", folder, path, flags, STATX_BASIC_AND_BIRTH, scratch);
  return {
    type: fields.getUint16(28, true) & TYPE.MASK,
    links: fields.getUint32(16, true),
    identity: `${fields.getBigUint64(136, true)}:${fields.getBigUint64(32, true)}`,
    born: fields.getUint32(0, true) & STATX_BIRTH
      ? Number(fields.getBigInt64(80, true)) * 1000 + fields.getUint32(88, true) / 1e6
      : undefined,
  };
}

export const flagsOf = (fd: number): number => system("fcntl", fd, F_GETFL);

export const setFlags = (fd: number, flags: number): void =>
  void system("fcntl", fd, F_SETFL, flags);
