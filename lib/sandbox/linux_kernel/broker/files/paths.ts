/**
 * Finds the file that a tool's path means, as a descriptor and that descriptor's real path. The
 * broker decides on the real path and acts on the descriptor, so no link can come between the two.
 */
import type { Call } from "../calls/call.ts";
import { E, fail, unlessFailed } from "../calls/errors.ts";
import type { FileRules } from "./file_rules.ts";
import {
  AT,
  handleOf,
  nameOfOpen,
  O,
  PATH_MAX,
  readLink,
  type Status,
  statusOf,
  tryOpenPath,
  TYPE,
} from "../calls/kernel.ts";

const MAX_LINKS = 40;

/** A name in a folder. The file may be absent. */
export interface Entry {
  readonly folder: number;
  /** The last part of the tool's path, with any slashes after it. */
  readonly name: string;
  readonly path: string;
}

export interface File extends Status {
  readonly fd: number;
  readonly path: string;
}

/** Rewrites the paths that mean something else to the broker than to the tool. Pure. */
export function translate(path: string, thread: number, sharedMemory: string): string {
  return path.replace(
    /^\/+(?:proc\/+(?:self|thread-self)|dev\/+(fd|shm))(?=\/|$)/,
    (_, device) => device === "shm" ? sharedMemory : `/proc/${thread}${device ? "/fd" : ""}`,
  );
}

/** Splits a path before its last name. Pure. */
export function split(path: string): [folder: string, name: string] {
  let end = path.length;
  while (path[end - 1] === "/") end--;
  if (end === 0) return ["/", "."];
  const start = path.lastIndexOf("/", end - 1) + 1;
  return [path.slice(0, start), path.slice(start)];
}

export class Paths {
  constructor(private readonly call: Call, private readonly sharedMemory: string) {}

  /** The entry that `path` names, from the caller's descriptor `from`. Follows no last link. */
  entry(from: number, path: string): Entry {
    return this.#entry(this.call.pathOf(from), path);
  }

  /** The file that `path` leads to or, if there is none, the entry where it would be. */
  find(from: number, path: string, follows: boolean): File | Entry {
    let entry = this.entry(from, path);
    for (let hops = 0; hops < MAX_LINKS; hops++) {
      const { folder, name } = entry;
      // The kernel follows these names wherever they lead, so the entry's path is not the file's.
      if (name === "." || name === ".." || name.endsWith("/")) return this.#open(folder, name);
      const fd = tryOpenPath(folder, name, O.NOFOLLOW);
      if (fd === -E.NOENT) return entry;
      const file = { ...statusOf(this.call.own(fd)), fd, path: entry.path };
      if (file.type !== TYPE.LINK || !follows) return file;
      // The text of a link in /proc need not be a path.
      if (/^\/proc\/\d/.test(entry.path)) return this.#open(folder, name);
      entry = this.#entry(handleOf(folder), readLink(fd, ""));
    }
    fail(E.LOOP);
  }

  /** The file that a call with these `AT_` flags means. */
  file(from: number, path: string, flags = 0): File {
    if (path === "" && flags & AT.EMPTY_PATH) return this.#descriptor(from);
    const found = this.find(from, path, !(flags & AT.NOFOLLOW));
    return "fd" in found ? found : fail(E.NOENT);
  }

  /** The file that one of the caller's descriptors has open. */
  opened(fd: number): File {
    return fd < 0 ? fail(E.BADF) : this.#descriptor(fd);
  }

  #descriptor(fd: number): File {
    return unlessFailed(() => this.#open(AT.FDCWD, this.call.pathOf(fd))) ?? fail(E.BADF);
  }

  #entry(base: string, given: string): Entry {
    if (given === "") fail(E.NOENT);
    const [within, name] = split(translate(given, this.call.thread, this.sharedMemory));
    const isAbsolute = within.startsWith("/");
    const isLong = base.length + within.length + 1 >= PATH_MAX;
    const start = isLong ? this.call.own(tryOpenPath(AT.FDCWD, base)) : AT.FDCWD;
    const whole = isAbsolute || isLong ? within : `${base}/${within}`;
    const folder = this.call.own(tryOpenPath(start, whole, O.DIRECTORY));
    const above = this.#realPath(folder);
    return { folder, name, path: `${above === "/" ? "" : above}/${name.split("/", 1)[0]}` };
  }

  #open(folder: number, name: string): File {
    const fd = this.call.own(tryOpenPath(folder, name));
    return { ...statusOf(fd), fd, path: this.#realPath(fd) };
  }

  /** A folder that lies too deep for the kernel to name gets a made-up name below one that it can. */
  #realPath(fd: number): string {
    for (let below = ""; below.length < PATH_MAX; below += "/-") {
      const path = unlessFailed(() => nameOfOpen(fd));
      if (path !== undefined) return path + below;
      fd = this.call.own(tryOpenPath(fd, ".."));
    }
    fail(E.NAMETOOLONG);
  }
}

export const exists = ({ folder, name }: Entry): boolean => {
  return unlessFailed(() => statusOf(folder, name, AT.NOFOLLOW)) !== undefined;
};

/** What the handlers of file calls work with. */
export interface FileContext {
  readonly call: Call;
  readonly paths: Paths;
  readonly rules: FileRules;
}
