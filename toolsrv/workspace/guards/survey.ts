/** Visits each path in a tree that decides what the user's git runs. */
import { basename, dirname, isAbsolute, relative } from "node:path";
import { toBytes } from "../../../lib/base/bytes.ts";
import { attempt } from "../../../lib/base/errors.ts";
import { followLinks } from "../../../lib/host/files/links.ts";
import { isWithin } from "../../../lib/host/files/paths.ts";
import { entriesOf, exists, smallText } from "../../../lib/host/files/probes.ts";
import { lstat } from "../../../lib/host/files/stat.ts";
import { parseConfig, type Setting } from "../../../lib/sandbox/grants/git_config.ts";
import {
  configPath,
  hooksPathsIn,
  pathsInIndex,
  settingsIn,
  userConfigFiles,
} from "../../../lib/sandbox/grants/git_named.ts";
import { type Entry, keyOf, type Role, textOf } from "./entries.ts";
import { REBASE_FILES } from "./harmless.ts";
import { type EntryReader, SET_ASIDE } from "./tree_files.ts";

const MAX_LINKS = 40;
/** The git directory of what belongs to no repository. It lies in no tree. */
const NO_REPOSITORY = "/dev/null";
const HOOK_NAME =
  /^((pre|post)-[a-z-]+|p4-[a-z-]+|(applypatch|commit|prepare-commit)-msg|update|proc-receive|reference-transaction|push-to-checkout|sendemail-validate|fsmonitor-watchman)$/i;

/** The repository that a guarded path belongs to. */
export interface Place {
  readonly gitFolder: string;
  /** Set for paths that the checkout's index may track. */
  readonly checkout?: string;
  /** The hooks folder that the path lies in. */
  readonly hooks?: string;
}

export interface Guarded extends Place {
  readonly role: Role;
  readonly path: string;
}

export interface Settler {
  /** Returns what the path is to hold, having made it so. `now` is what it holds. */
  settle(guarded: Guarded, now: Entry): Entry;
  /** The names that a hooks folder held when tools began to run. */
  namesIn(folder: string): string[];
}

/** The path that a `.git` file or link, or a `commondir`, names. Not resolved. */
export function namedBy(path: string, entry: Entry): string | undefined {
  const text = textOf(entry);
  const named = entry.kind === "link"
    ? text
    : (basename(path) === "commondir" ? /^(.*?)[\r\n]*$/s : /^gitdir: (.*?)[\r\n]*$/s)
      .exec(text)?.[1];
  if (!named) return undefined;
  return isAbsolute(named) ? named : `${dirname(path)}/${named}`;
}

const parsed = new WeakMap<Entry, readonly Setting[]>();

/**
 * Each path is settled before anything that it names is visited. So a planted config is gone
 * before it can make the user's files look like hooks.
 */
export class Survey {
  /** The settled entries, by `keyOf`. */
  readonly entries = new Map<string, Entry>();
  readonly #gitFolders = new Map<string, { common: string; hooksPaths: string[] }>();
  #userHooksPaths: string[] = [];

  constructor(
    private readonly tree: string,
    private readonly reader: EntryReader,
    private readonly settler: Settler,
  ) {}

  /** Call first. The user's own config may lie in the tree, or name what does. */
  userConfig(): void {
    const place = { gitFolder: NO_REPOSITORY };
    this.#userHooksPaths = hooksPathsIn(userConfigFiles(), (file) => this.#config(file, place));
    for (const path of this.#userHooksPaths.filter((path) => /^~?\//.test(path))) {
      this.#hooks(configPath(path, "/"), place);
    }
  }

  /** A checkout outside the tree is only read, for what its config names inside. */
  checkout(checkout: string): void {
    const dotGit = `${checkout}/.git`;
    const pointer = this.#settle("pointer", dotGit, { gitFolder: dotGit });
    const gitFolder = pointer.kind === "folder" ? dotGit : pointer.leadsTo;
    if (!gitFolder || (gitFolder !== dotGit && !exists(`${gitFolder}/HEAD`))) return;
    const { hooksPaths } = this.gitFolder(gitFolder, checkout);
    for (const path of hooksPaths) this.#hooks(configPath(path, checkout), { gitFolder, checkout });
  }

  gitFolder(gitFolder: string, checkout?: string): { common: string; hooksPaths: string[] } {
    const known = this.#gitFolders.get(gitFolder);
    if (known) return known;
    const place = { gitFolder };
    const common = this.#settle("commondir", `${gitFolder}/commondir`, place).leadsTo ?? gitFolder;
    const visited = { common, hooksPaths: [...this.#userHooksPaths] };
    this.#gitFolders.set(gitFolder, visited);
    const own = [`${gitFolder}/config`, `${gitFolder}/config.worktree`];
    visited.hooksPaths.push(
      ...hooksPathsIn(own, (file) => this.#config(file, place)),
      ...common === gitFolder ? [] : this.gitFolder(common).hooksPaths,
    );
    this.#hooks(`${gitFolder}/hooks`, { gitFolder, checkout });
    // Git runs the hooks of a push, and all those of a bare repository, from the git directory.
    for (const path of visited.hooksPaths.filter((path) => !/^~?\//.test(path) || !checkout)) {
      this.#hooks(configPath(path, gitFolder), place);
    }
    for (const name of Object.keys(REBASE_FILES)) {
      if (!exists(`${gitFolder}/${name}`)) continue;
      this.#settle("rebase", this.#resolve(`${gitFolder}/${name}`, place), place);
    }
    return visited;
  }

  #config(file: string, place: Place): readonly Setting[] {
    const path = this.#resolve(file, place);
    if (!isWithin(path, this.tree)) return settingsIn(path);
    const entry = this.#settle("config", path, place);
    if (!parsed.has(entry)) parsed.set(entry, parseConfig(textOf(entry)) ?? []);
    return parsed.get(entry)!;
  }

  #hooks(named: string, around: Place): void {
    const hooks = this.#resolve(named, around);
    if (!isWithin(hooks, this.tree) || this.entries.has(keyOf("hooks", hooks))) return;
    const place = { ...around, hooks };
    // A folder that git tracks, or that holds the repository, has other files than hooks.
    const isShared = this.#settle("hooks", hooks, place).tracked;
    const visit = (folder: string): void => {
      const present = lstat(folder)?.type === "folder" ? entriesOf(folder) : [];
      const known = new Set(this.settler.namesIn(folder));
      for (const name of new Set([...present.map(({ name }) => name), ...known])) {
        const isHook = folder === hooks && HOOK_NAME.test(name);
        const isInert = folder === hooks && (name.endsWith(".sample") || name.endsWith(SET_ASIDE));
        if (!name || isInert || (isShared && !isHook && !known.has(name))) continue;
        const path = `${folder}/${name}`;
        const { kind } = this.#settle(isHook ? "hook" : "helper", path, place);
        if (kind === "folder") visit(path);
        if (kind !== "link" || !isHook) continue;
        const target = this.#resolve(path, place, path);
        if (isWithin(target, this.tree)) this.#settle("hook", target, around);
      }
    };
    visit(hooks);
  }

  /** Resolves the links in `path`, and settles each step in the tree, other than `settled`. */
  #resolve(path: string, place: Place, settled?: string): string {
    const isBelow = path.startsWith(`${place.gitFolder}/`);
    const pending = path.slice(isBelow ? place.gitFolder.length : 0).split("/");
    let [real, links] = [isBelow ? place.gitFolder : "", 0];
    for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
      if (name === "" || name === ".") continue;
      const next = name === ".." ? real.slice(0, real.lastIndexOf("/")) : `${real}/${name}`;
      if (isWithin(next, this.tree) && next !== settled) this.#settle("step", next, place);
      const isLink = links < MAX_LINKS && lstat(next)?.type === "link";
      const target = isLink ? attempt(() => Deno.readLinkSync(next)) : undefined;
      if (target === undefined) real = next;
      else {
        links++;
        pending.unshift(...target.split("/"));
        if (isAbsolute(target)) real = "";
      }
    }
    return real || "/";
  }

  #settle(role: Role, path: string, place: Place): Entry {
    const key = keyOf(role, path);
    const known = this.entries.get(key);
    if (known) return known;
    const now = this.#look(role, path, place);
    if (!isWithin(path, this.tree)) return now;
    const entry = this.settler.settle({ ...place, role, path }, now);
    this.entries.set(key, entry);
    return entry;
  }

  #look(role: Role, path: string, { checkout, gitFolder }: Place): Entry {
    const type = role === "step" ? lstat(path)?.type : undefined;
    if (type === "file") return { kind: "other", mode: 0, hash: "" };
    const entry = this.reader.read(path);
    if (role === "pointer" || role === "commondir") {
      // Git follows a link in either place, and reads a file that it leads to as a pointer.
      const linked = entry.kind === "link" && smallText(path);
      const named = namedBy(
        path,
        linked ? { ...entry, kind: "file", data: toBytes(linked) } : entry,
      );
      return named ? { ...entry, leadsTo: followLinks(named).real } : entry;
    }
    const holdsRepository = role === "hooks" &&
      [checkout ?? gitFolder, gitFolder, this.tree].some((folder) => isWithin(folder, path));
    // A folder that ignores itself, as husky's does, stays unshared if a tool stages a file in it.
    const ignoresItself = role === "hooks" && smallText(`${path}/.gitignore`).trim() === "*";
    const mayBeTracked = checkout !== undefined && !ignoresItself && !isWithin(path, gitFolder) &&
      entry.kind !== "absent" && (role !== "step" || type === "link") && !path.includes("/.git/");
    const tracked = holdsRepository ||
      mayBeTracked && pathsInIndex(`${gitFolder}/index`).has(relative(checkout, path));
    return tracked ? { ...entry, tracked } : entry;
  }
}
