/**
 * Deno cannot name a folder whose name is not UTF-8, so no check could reach a repository in one.
 * Where a tool has worked on such a repository, the folder gets a name that can be read. Linux only:
 * macOS has no such names.
 */
import { bindLibc, checked, cString, libc } from "../../../lib/host/ffi/libc.ts";
import { O_CLOEXEC, syscall } from "../../../lib/host/ffi/libc_linux.ts";
import { lstat } from "../../../lib/host/files/stat.ts";
import { changingFolder } from "./tree_files.ts";

const calls = bindLibc({
  openat: { parameters: ["i32", "buffer", "i32"], result: "i32" },
  renameat: { parameters: ["i32", "buffer", "i32", "buffer"], result: "i32" },
});

const IS_X86 = Deno.build.arch === "x86_64";
const GETDENTS = IS_X86 ? 217 : 61;
/** O_DIRECTORY and O_NOFOLLOW. */
const FOLDER_ONLY = (IS_X86 ? 0o600000 : 0o140000) | O_CLOEXEC;
const AT_FDCWD = -100;
const DIRENT = { LENGTH: 16, TYPE: 18, NAME: 19 };
const FOLDER_OR_UNKNOWN = [4, 0];
const MAX_DEPTH = 64;

/** With its final NUL. */
type Name = Uint8Array<ArrayBuffer>;

const decoded = (name: Name): string => new TextDecoder().decode(name.subarray(0, -1));

function foldersIn(fd: number): Name[] {
  const names: Name[] = [];
  const buffer = new Uint8Array(32 * 1024);
  const view = new DataView(buffer.buffer);
  for (let size; (size = checked(syscall(GETDENTS, fd, buffer, buffer.length), "listing")) > 0;) {
    for (let at = 0; at < size; at += view.getUint16(at + DIRENT.LENGTH, true)) {
      const name = buffer.slice(at + DIRENT.NAME, buffer.indexOf(0, at + DIRENT.NAME) + 1);
      if (FOLDER_OR_UNKNOWN.includes(buffer[at + DIRENT.TYPE]!)) names.push(name);
    }
  }
  return names.filter((name) => !/^\.\.?$/.test(decoded(name)));
}

function opening<T>(parent: number, name: Name, use: (fd: number) => T): T | undefined {
  const fd = calls().openat(parent, name, FOLDER_ONLY);
  if (fd < 0) return undefined;
  try {
    return use(fd);
  } finally {
    libc().close(fd);
  }
}

/** True too for a folder that cannot be searched, if a tool may have put it there. */
function holdsChangedRepository(fd: number, since: number, inChanged: boolean, depth = 0): boolean {
  const folder = `/proc/self/fd/${fd}`;
  const isChanged = (name: string): boolean =>
    (lstat(`${folder}/${name}`)?.changedAt ?? 0) >= since;
  const changed = inChanged || isChanged(".");
  const isRepository = lstat(`${folder}/HEAD`) || lstat(`${folder}/.git`);
  if (isRepository && (changed || [".git", "config", "hooks"].some(isChanged))) return true;
  if (depth > MAX_DEPTH) return changed;
  return foldersIn(fd).some((name) =>
    opening(fd, name, (child) => holdsChangedRepository(child, since, changed, depth + 1)) ??
      changed
  );
}

/** Renames the odd folders in `folder` that need a check, and returns their new paths. */
export function renameOddFolders(folder: string, since: number): string[] {
  const renamed: string[] = [];
  changingFolder(folder, (handle) =>
    opening(AT_FDCWD, cString(handle), (fd) => {
      for (const name of foldersIn(fd).filter((each) => decoded(each).includes("\ufffd"))) {
        if (!(opening(fd, name, (odd) => holdsChangedRepository(odd, since, false)) ?? true)) {
          continue;
        }
        const plain = decoded(name).replace(/[^\w.-]/g, "_").slice(0, 60);
        const readable = `${plain}-${crypto.randomUUID().slice(0, 8)}`;
        checked(calls().renameat(fd, name, fd, cString(readable)), "renaming");
        renamed.push(`${folder}/${readable}`);
      }
    }));
  return renamed;
}
