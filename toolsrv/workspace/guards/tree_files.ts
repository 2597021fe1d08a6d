/** Reads and writes in a tree that tools may be changing, and never through a link. */
import {
  closeSync,
  constants,
  fchmodSync,
  fstatSync,
  openSync,
  readSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { toBytes } from "../../../lib/base/bytes.ts";
import { attempt } from "../../../lib/base/errors.ts";
import { exists } from "../../../lib/host/files/probes.ts";
import { stampOf } from "../../../lib/host/files/stamps.ts";
import { lstat } from "../../../lib/host/files/stat.ts";
import { openExactly } from "../../../lib/sandbox/linux_kernel/plan/open_path.ts";
import { ABSENT, type Entry, entryWith, textOf } from "./entries.ts";

const MAX_FILE_BYTES = 64 * 1024 * 1024;
/** Ends the name of what was moved out of the way where it lay, since it could not be copied. */
export const SET_ASIDE = ".set-aside";

/** Calls `action` with a path that stays on the real `folder`, whatever is renamed meanwhile. */
function inFolder<T>(folder: string, action: (handle: string) => T): T {
  if (Deno.build.os === "linux") {
    using opened = openExactly(folder);
    if (!opened) throw new Error(`${folder} is gone`);
    return action(`${opened.handle}/.`);
  }
  // Without /proc, the working directory is the one handle that paths can start from.
  const before = Deno.cwd();
  Deno.chdir(folder);
  try {
    if (Deno.cwd() !== folder) throw new Error(`a link has appeared in ${folder}`);
    return action(".");
  } finally {
    Deno.chdir(before);
  }
}

/** As `inFolder`, also where a tool took away the owner's right to write. */
export function changingFolder(folder: string, action: (handle: string) => void): void {
  inFolder(folder, (handle) => {
    const mode = Deno.statSync(handle).mode! & 0o7777;
    if (mode & 0o200) return action(handle);
    Deno.chmodSync(handle, mode | 0o200);
    try {
      action(handle);
    } finally {
      Deno.chmodSync(handle, mode);
    }
  });
}

export function makeListable(folder: string): void {
  inFolder(folder, (handle) => Deno.chmodSync(handle, Deno.statSync(handle).mode! | 0o400));
}

function readFile(path: string): Entry | undefined {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const info = fstatSync(fd);
    if (!info.isFile() || info.size > MAX_FILE_BYTES) return undefined;
    const data = new Uint8Array(info.size);
    return entryWith("file", info.mode & 0o777, data.subarray(0, readSync(fd, data)));
  } finally {
    closeSync(fd);
  }
}

/** Looks at paths, and reads a file again only when it has changed. */
export class EntryReader {
  #known = new Map<string, { stamp: string; entry: Entry }>();
  #older = this.#known;

  /** Forgets the files that were not looked at since the last call. */
  age(): void {
    [this.#older, this.#known] = [this.#known, new Map()];
  }

  read(path: string): Entry {
    const info = lstat(path);
    if (!info) return ABSENT;
    if (info.type === "folder") return { kind: "folder", mode: info.mode, hash: "" };
    const [stamp, last] = [stampOf(info), this.#known.get(path) ?? this.#older.get(path)];
    const entry = last && last.stamp === stamp
      ? last.entry
      : attempt(() =>
        inFolder(dirname(path), (handle) => {
          const name = `${handle}/${basename(path)}`;
          if (info.type === "link") return entryWith("link", 0, toBytes(Deno.readLinkSync(name)));
          return info.type === "file" ? readFile(name) : undefined;
        })
      );
    if (!entry) return { kind: "other", mode: info.mode, hash: `${info.inode}:${info.changedAt}` };
    if (stamp) this.#known.set(path, { stamp, entry });
    return entry;
  }
}

function ensureFolder(folder: string): void {
  if (exists(folder)) return;
  ensureFolder(dirname(folder));
  changingFolder(dirname(folder), (handle) => Deno.mkdirSync(`${handle}/${basename(folder)}`));
}

const uniqueName = (): string => crypto.randomUUID().slice(0, 8) + SET_ASIDE;

/** Renames `path` to a name that git does not look for, and returns the new path. */
export function moveAside(path: string): string {
  const name = uniqueName();
  changingFolder(
    dirname(path),
    (handle) => Deno.renameSync(`${handle}/${basename(path)}`, `${handle}/${name}`),
  );
  return `${dirname(path)}/${name}`;
}

export function removeFile(path: string): void {
  if (!exists(path)) return;
  changingFolder(dirname(path), (handle) => Deno.removeSync(`${handle}/${basename(path)}`));
}

/** Makes `path` the file or link that `entry` holds, in one step. */
export function writeEntry(path: string, entry: Entry): void {
  ensureFolder(dirname(path));
  changingFolder(dirname(path), (handle) => {
    const temporary = `${handle}/${uniqueName()}`;
    try {
      if (entry.kind === "link") Deno.symlinkSync(textOf(entry), temporary);
      else {
        const fd = openSync(temporary, "wx", 0o600);
        try {
          writeFileSync(fd, entry.data!);
          fchmodSync(fd, entry.mode);
        } finally {
          closeSync(fd);
        }
      }
      Deno.renameSync(temporary, `${handle}/${basename(path)}`);
    } catch (error) {
      attempt(() => Deno.removeSync(temporary));
      throw error;
    }
  });
}
