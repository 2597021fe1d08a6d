import { join, resolve } from "node:path";
import { NO_BYTES, toBytes, toText } from "../../../lib/base/bytes.ts";
import { type IgnoreFile, isIgnored, parseIgnoreFile } from "../../../lib/host/git/ignore.ts";
import { type GitIndex, parseIndex } from "../../../lib/host/git/index_file.ts";
import { parentOf } from "../store/tree.ts";
import { smallText } from "../../../lib/host/files/probes.ts";
import type { Root } from "../store/root.ts";

const MAX_RULES_BYTES = 128 * 1024;

/** Reads a whole file by its path in the sandbox. Undefined if it cannot be read. */
export type ReadFile = (path: string) => Promise<Uint8Array | undefined>;

/** The rules that hold in a folder. */
interface Scope {
  /** The top of the folder's repository, or else of the tree. */
  readonly top: string;
  readonly files: readonly IgnoreFile[];
  readonly tracked?: () => Promise<ReadonlySet<string>>;
}

const below = (folder: string, path: string): string =>
  folder ? path.slice(folder.length + 1) : path;

/** What git ignores below `root`. It reads each of git's files when it is first needed. */
export class IgnoreRules {
  readonly #scopes = new Map<string, Promise<Scope>>();
  readonly #folders = new Map<string, boolean>();

  readonly #root: string;
  readonly #userRules: IgnoreFile;

  constructor({ target, ignoreFile = "" }: Root, private readonly read: ReadFile) {
    this.#root = target;
    this.#userRules = parseIgnoreFile(toBytes(smallText(ignoreFile)), "");
  }

  /** True if git ignores `path`, and tracks nothing at or below it. */
  async isIgnored(path: string, isFolder: boolean): Promise<boolean> {
    // A folder may also be ignored through all that it holds, as by its own .gitignore.
    const isHollow = async (): Promise<boolean> =>
      await this.#matches(`${path}/any`, false) && await this.#matches(`${path}/.any`, false);
    if (!await this.#matches(path, isFolder) && !(isFolder && await isHollow())) return false;
    const { top, tracked } = await this.#scope(parentOf(path));
    return !(await tracked?.())?.has(below(top, path));
  }

  async #matches(path: string, isFolder: boolean): Promise<boolean> {
    const parent = parentOf(path);
    if (parent && !this.#folders.has(parent)) {
      this.#folders.set(parent, await this.#matches(parent, true));
    }
    if (this.#folders.get(parent)) return true;
    const { top, files } = await this.#scope(parent);
    return isIgnored(files, below(top, path), isFolder);
  }

  #scope(folder: string): Promise<Scope> {
    const scope = this.#scopes.get(folder) ?? this.#load(folder);
    this.#scopes.set(folder, scope);
    return scope;
  }

  async #rulesIn(path: string, folder: string): Promise<IgnoreFile[]> {
    const data = await this.read(path);
    return data ? [parseIgnoreFile(data.subarray(0, MAX_RULES_BYTES), folder)] : [];
  }

  async #load(folder: string): Promise<Scope> {
    const at = join(this.#root, folder);
    const outer = await this.#repositoryAt(folder) ??
      (folder ? await this.#scope(parentOf(folder)) : { top: "", files: [] });
    const own = await this.#rulesIn(`${at}/.gitignore`, below(outer.top, folder));
    return { ...outer, files: [...outer.files, ...own] };
  }

  async #repositoryAt(top: string): Promise<Scope | undefined> {
    const at = join(this.#root, top);
    const text = async (path: string): Promise<string> => toText(await this.read(path) ?? NO_BYTES);
    const git = resolve(at, /^gitdir: (.+)/.exec(await text(`${at}/.git`))?.[1] ?? ".git");
    if (!await this.read(`${git}/HEAD`)) return undefined;
    const exclude = resolve(git, (await text(`${git}/commondir`)).trim(), "info/exclude");
    const index = async (name: string): Promise<GitIndex> =>
      parseIndex(await this.read(`${git}/${name}`) ?? NO_BYTES);
    let tracked: Promise<ReadonlySet<string>> | undefined;
    return {
      top,
      files: [this.#userRules, ...await this.#rulesIn(exclude, "")],
      tracked: () =>
        tracked ??= index("index").then(async ({ paths, sharedFile }) =>
          sharedFile ? paths.union((await index(sharedFile)).paths) : paths
        ),
    };
  }
}
