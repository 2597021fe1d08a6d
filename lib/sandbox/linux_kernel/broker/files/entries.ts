/** Makes, removes and moves names. The broker does so in every writable tree, one call at a time. */
import type { ENTRY_CALLS } from "../../plan/broker_filter.ts";
import { E, fail } from "../calls/errors.ts";
import { AT, handleOf, system } from "../calls/kernel.ts";
import { type Entry, exists, type FileContext } from "./paths.ts";

const CWD = AT.FDCWD;

// Each refusal gives the error that the kernel finds first, on which `mkdir -p` and `rm -f` rely.
const refuseNew = (entry: Entry): never => fail(exists(entry) ? E.EXIST : E.ACCES);
const refuseOld = (entry: Entry): never => fail(exists(entry) ? E.ACCES : E.NOENT);

/** A path among a call's arguments: the descriptor that it starts from, and the pointer's index. */
type Place = readonly [from: number, pointer: number];

const entryAt = ({ call, paths }: FileContext, [from, pointer]: Place): Entry =>
  paths.entry(from, call.text(pointer));

function make(
  context: FileContext,
  place: Place,
  how: "mkdirat" | "mknodat",
  mode: number,
): number {
  const entry = entryAt(context, place);
  // Most calls of `mkdir -p` end here, before the umask is read, which is slow.
  if (exists(entry) || !context.rules.mayName(entry.path)) refuseNew(entry);
  context.call.adoptUmask();
  return system(how, entry.folder, entry.name, mode, 0);
}

function remove(context: FileContext, place: Place, flags: number): number {
  const entry = entryAt(context, place);
  if (!context.rules.mayName(entry.path)) refuseOld(entry);
  return system("unlinkat", entry.folder, entry.name, flags);
}

function symlink(context: FileContext, place: Place): number {
  const entry = entryAt(context, place);
  if (!context.rules.mayMove(entry.path)) refuseNew(entry);
  return system("symlinkat", context.call.text(0), entry.folder, entry.name);
}

function link(context: FileContext, [from, pointer]: Place, place: Place, flags: number): number {
  const { call, paths, rules } = context;
  if (flags & ~(AT.FOLLOW | AT.EMPTY_PATH)) fail(E.INVAL);
  const source = paths.file(
    from,
    call.text(pointer),
    flags | (flags & AT.FOLLOW ? 0 : AT.NOFOLLOW),
  );
  const entry = entryAt(context, place);
  if (!rules.mayMove(entry.path)) refuseNew(entry);
  // The new name would make the file writable. EXDEV tells package managers to copy instead.
  if (!rules.mayChange(source.path)) fail(E.XDEV);
  return system("linkat", CWD, handleOf(source.fd), entry.folder, entry.name, AT.FOLLOW);
}

function rename(context: FileContext, old: Place, place: Place, flags: number): number {
  const [source, entry] = [entryAt(context, old), entryAt(context, place)];
  if (!context.rules.mayMove(source.path) || !context.rules.mayMove(entry.path)) refuseOld(source);
  return system("renameat2", source.folder, source.name, entry.folder, entry.name, flags);
}

type Handler = (context: FileContext, int: (index: number) => number) => number;

export const ENTRY_HANDLERS: Record<typeof ENTRY_CALLS[number], Handler> = {
  mkdir: (context, int) => make(context, [CWD, 0], "mkdirat", int(1)),
  mkdirat: (context, int) => make(context, [int(0), 1], "mkdirat", int(2)),
  mknod: (context, int) => make(context, [CWD, 0], "mknodat", int(1)),
  mknodat: (context, int) => make(context, [int(0), 1], "mknodat", int(2)),
  symlink: (context) => symlink(context, [CWD, 1]),
  symlinkat: (context, int) => symlink(context, [int(1), 2]),
  link: (context) => link(context, [CWD, 0], [CWD, 1], 0),
  linkat: (context, int) => link(context, [int(0), 1], [int(2), 3], int(4)),
  unlink: (context) => remove(context, [CWD, 0], 0),
  unlinkat: (context, int) => remove(context, [int(0), 1], int(2)),
  rmdir: (context) => remove(context, [CWD, 0], AT.REMOVEDIR),
  rename: (context) => rename(context, [CWD, 0], [CWD, 1], 0),
  renameat: (context, int) => rename(context, [int(0), 1], [int(2), 3], 0),
  renameat2: (context, int) => rename(context, [int(0), 1], [int(2), 3], int(4)),
};
