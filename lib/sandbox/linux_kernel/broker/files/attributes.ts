/** Changes modes, owners, times, sizes and extended attributes, which Landlock does not all guard. */
import type { ATTRIBUTE_CALLS } from "../../plan/broker_filter.ts";
import type { Call } from "../calls/call.ts";
import { E, fail } from "../calls/errors.ts";
import { AT, handleOf, system, TYPE } from "../calls/kernel.ts";
import type { File, FileContext } from "./paths.ts";

const XATTR_SIZE_MAX = 65536;

/** Finds the file that a call means. `next` is the index of the first argument after the file's. */
interface Naming {
  find(context: FileContext): File;
  readonly next: number;
}

const byPath = (flags: number): Naming => ({
  find: ({ call, paths }) => paths.file(AT.FDCWD, call.text(0), flags),
  next: 1,
});
const [PATH, LINK] = [byPath(0), byPath(AT.NOFOLLOW)];
const DESCRIPTOR: Naming = { find: ({ call, paths }) => paths.opened(call.int(0)), next: 1 };

/** `flagsAt` is the index of the `AT_` flags. With `orDescriptor`, a null path means the descriptor. */
const relative = (flagsAt?: number, orDescriptor = false): Naming => ({
  find({ call, paths }) {
    const flags = flagsAt === undefined ? 0 : call.int(flagsAt);
    if (flags & ~(AT.NOFOLLOW | AT.EMPTY_PATH)) fail(E.INVAL);
    if (orDescriptor && call.word(1) === 0n) return paths.opened(call.int(0));
    return paths.file(call.int(0), call.text(1), flags);
  },
  next: 2,
});

type Change = (file: File, call: Call, next: number) => number;

const mode: Change = ({ fd, type }, call, next) =>
  type === TYPE.LINK
    ? fail(E.OPNOTSUPP)
    : system("fchmodat", AT.FDCWD, handleOf(fd), call.int(next));

const owner: Change = ({ fd }, call, next) =>
  system("fchownat", fd, "", call.int(next), call.int(next + 1), AT.EMPTY_PATH);

const size: Change = ({ fd }, call, next) => system("truncate", handleOf(fd), call.word(next));

/** `toTimespecs` converts the call's own structure, of `words` numbers. */
const times =
  (words: number, toTimespecs: (given: BigInt64Array) => Iterable<bigint>): Change =>
  ({ fd }, call, next) => {
    const given = call.word(next) !== 0n && new BigInt64Array(call.bytes(next, words * 8).buffer);
    return system(
      "utimensat",
      AT.FDCWD,
      handleOf(fd),
      given ? BigInt64Array.from(toTimespecs(given)) : 0,
      0,
    );
  };
const seconds = times(2, (given) => [given[0]!, 0n, given[1]!, 0n]);
const microseconds = times(
  4,
  (given) => given.map((each, index) => index % 2 ? each * 1000n : each),
);
const nanoseconds = times(4, (given) => given);

const setAttribute: Change = ({ fd }, call, next) => {
  const length = call.word(next + 2);
  if (length < 0 || length > XATTR_SIZE_MAX) fail(E.BIG);
  const value = call.bytes(next + 1, Number(length));
  return system("setxattr", handleOf(fd), call.text(next), value, length, call.int(next + 3));
};

const removeAttribute: Change = ({ fd }, call, next) =>
  system("removexattr", handleOf(fd), call.text(next));

export const ATTRIBUTE_FORMS: Record<typeof ATTRIBUTE_CALLS[number], readonly [Naming, Change]> = {
  chmod: [PATH, mode],
  fchmod: [DESCRIPTOR, mode],
  fchmodat: [relative(), mode],
  fchmodat2: [relative(3), mode],
  chown: [PATH, owner],
  fchown: [DESCRIPTOR, owner],
  lchown: [LINK, owner],
  fchownat: [relative(4), owner],
  utime: [PATH, seconds],
  utimes: [PATH, microseconds],
  futimesat: [relative(undefined, true), microseconds],
  utimensat: [relative(3, true), nanoseconds],
  truncate: [PATH, size],
  setxattr: [PATH, setAttribute],
  lsetxattr: [LINK, setAttribute],
  fsetxattr: [DESCRIPTOR, setAttribute],
  removexattr: [PATH, removeAttribute],
  lremovexattr: [LINK, removeAttribute],
  fremovexattr: [DESCRIPTOR, removeAttribute],
};

export function serveAttribute(
  context: FileContext,
  [naming, change]: readonly [Naming, Change],
): number {
  const file = naming.find(context);
  // Makefiles run `touch /dev/null`.
  if (file.path === "/dev/null" && change === nanoseconds) return 0;
  // A file with no name left, such as a memfd, is in no tree.
  if (file.links > 0 && !context.rules.mayChange(file.path)) fail(E.ACCES);
  return change(file, context.call, naming.next);
}
