/** Opens files for writing. Outside the brokered trees the kernel goes on, and Landlock decides. */
import { O_CLOEXEC, O_NOCTTY, O_NONBLOCK, O_PATH } from "../../../../host/ffi/libc_linux.ts";
import { type Answer, type Call, CONTINUE, WAIT } from "../calls/call.ts";
import { E, fail, unlessFailed } from "../calls/errors.ts";
import { AT, flagsOf, handleOf, O, orFail, setFlags, trySystem, TYPE } from "../calls/kernel.ts";
import type { Entry, File, FileContext } from "./paths.ts";
import type { Terminals } from "./terminals.ts";

const O_WRONLY = 1;

interface Request {
  readonly from: number;
  /** The index of the argument that points to the path. */
  readonly path: number;
  readonly flags: number;
  readonly mode: number;
}

function requestOf(call: Call): Request {
  if (call.name === "openat") {
    return { from: call.int(0), path: 1, flags: call.int(2), mode: call.int(3) };
  }
  return call.name === "open"
    ? { from: AT.FDCWD, path: 0, flags: call.int(1), mode: call.int(2) }
    : { from: AT.FDCWD, path: 0, flags: O.CREAT | O_WRONLY | O.TRUNC, mode: call.int(1) };
}

const isExclusive = (flags: number): boolean => (flags & (O.CREAT | O.EXCL)) === (O.CREAT | O.EXCL);

const openAt = (folder: number, path: string, flags: number, mode: number): number =>
  trySystem("openat", folder, path, flags | O_CLOEXEC | O_NOCTTY, mode);

function create(
  call: Call,
  { folder, name }: Entry,
  { flags, mode }: Request,
): number | typeof WAIT {
  if (!(flags & O.CREAT)) fail(E.NOENT);
  call.adoptUmask();
  // O_EXCL follows no link that has come since the check.
  const fd = openAt(folder, name, flags | O.EXCL, mode);
  return fd === -E.EXIST && !isExclusive(flags) ? WAIT : orFail(fd);
}

function reopen(call: Call, file: File, { flags, mode }: Request): number | typeof WAIT {
  if (isExclusive(flags)) fail(E.EXIST);
  if (flags & O.TMPFILE) call.adoptUmask();
  const wouldBlock = file.type === TYPE.FIFO && !(flags & O_NONBLOCK);
  const own = flags & ~(O.CREAT | O.NOFOLLOW) | (wouldBlock ? O_NONBLOCK : 0);
  const fd = openAt(AT.FDCWD, handleOf(file.fd), own, mode);
  if (wouldBlock && fd === -E.NXIO) return WAIT;
  if (wouldBlock) setFlags(orFail(fd), flagsOf(fd) & ~O_NONBLOCK);
  return orFail(fd);
}

export function serveOpen({ call, paths, rules }: FileContext, terminals: Terminals): Answer {
  const request = requestOf(call);
  const { from, path, flags } = request;
  if (flags & O_PATH) return CONTINUE;
  const follows = !(flags & O.NOFOLLOW) && !isExclusive(flags);
  const found = unlessFailed(() => {
    const text = call.text(path);
    // The kernel has its own errors for a write to a name that ends in a slash.
    return text.endsWith("/") && !(flags & O.TMPFILE) ? undefined : paths.find(from, text, follows);
  });
  if (!found) return CONTINUE;

  const isBrokered = rules.kindOf(found.path) === "brokered";
  let fd: number | typeof WAIT;
  if (!("fd" in found)) {
    if (!isBrokered || !rules.mayName(found.path)) return CONTINUE;
    fd = create(call, found, request);
  } else {
    const onlyReads = !(flags & (O.ACCMODE | O.TRUNC)) && !isExclusive(flags);
    if (onlyReads || !(isBrokered || terminals.mayOpen(found))) return CONTINUE;
    fd = reopen(call, found, request);
    if (fd !== WAIT) terminals.noteOpened(found, fd);
  }
  return fd === WAIT ? WAIT : { fd, closeOnExec: (flags & O_CLOEXEC) !== 0 };
}
