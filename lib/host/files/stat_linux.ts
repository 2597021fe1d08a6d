import { bindLibc, ENOENT, errno } from "../ffi/libc.ts";
import type { FileStat, StatResult } from "./stat.ts";

// Called by syscall number, since glibc 2.27 has no wrapper for statx.
const STATX = Deno.build.arch === "x86_64" ? 332 : 291;
const calls = bindLibc({
  statx: {
    name: "syscall",
    parameters: ["i32", "i32", "buffer", "i32", "u32", "buffer"],
    result: "i32",
  },
});

const AT = { FDCWD: -100, SYMLINK_NOFOLLOW: 0x100 };
const WANTED = { BASIC: 0x7ff, BIRTH: 0x800 };
const ENOTDIR = 20;
const TYPES: Record<number, FileStat["type"]> = { 0o10: "file", 0o04: "folder", 0o12: "link" };
/** Offsets in struct statx, in words of 32 bits. */
const WORD = {
  MASK: 0,
  LINKS: 4,
  MODE: 7,
  INODE: 8,
  SIZE: 10,
  BORN: 20,
  CHANGED: 24,
  MODIFIED: 28,
  DEVICE: 34,
};

const encoder = new TextEncoder();
const name = new Uint8Array(4096);
const words = new Uint32Array(64);

const wide = (at: number): number => (words[at + 1]! | 0) * 2 ** 32 + words[at]!;
const time = (at: number): number => wide(at) * 1000 + Math.floor(words[at + 2]! / 1e6);

/** Returns undefined when the caller should fall back, as in a container that forbids statx. */
export function statx(path: string, follow: boolean): StatResult | undefined {
  const { read, written } = encoder.encodeInto(path, name);
  if (read < path.length || written === name.length || path.includes("\0")) return undefined;
  name[written] = 0;
  const flags = follow ? 0 : AT.SYMLINK_NOFOLLOW;
  if (calls().statx(STATX, AT.FDCWD, name, flags, WANTED.BASIC | WANTED.BIRTH, words) !== 0) {
    return errno() === ENOENT || errno() === ENOTDIR ? "absent" : undefined;
  }
  const mode = words[WORD.MODE]! & 0xffff;
  return {
    type: TYPES[mode >> 12] ?? "other",
    mode: mode & 0o7777,
    size: wide(WORD.SIZE),
    device: words[WORD.DEVICE]! * 2 ** 32 + words[WORD.DEVICE + 1]!,
    inode: words[WORD.INODE + 1]! * 2 ** 32 + words[WORD.INODE]!,
    links: words[WORD.LINKS]!,
    bornAt: words[WORD.MASK]! & WANTED.BIRTH ? time(WORD.BORN) : 0,
    modifiedAt: time(WORD.MODIFIED),
    changedAt: time(WORD.CHANGED),
  };
}
