import { join, resolve } from "node:path";
import ignore, { type Ignore } from "ignore";
import { NO_BYTES, toText } from "../../../lib/base/bytes.ts";
import { attempt } from "../../../lib/base/errors.ts";
import { parentOf } from "../store/tree.ts";
import { trackedPaths } from "./git_index.ts";

const MAX_RULES_BYTES = 128 * 1024;
/** Each one multiplies what a match can cost, and tools write these files. */
const MAX_WILDCARDS = 4;

/** Reads a whole file by its path in the sandbox. Undefined if it cannot be read. */
export type ReadFile = (path: string) => Promise<Uint8Array | undefined>;

interface FolderRules {
  readonly folder: string;
  readonly patterns: readonly Ignore[];
  /** Present in the top folder of a repository. */
  readonly tracked?: () => Promise<ReadonlySet<string>>;
}

function parsePatterns(data: Uint8Array): Ignore {
  const lines = new TextDecoder().decode(data.subarray(0, MAX_RULES_BYTES)).split(/\r?\n/)
    .filter((line) => (line.match(/\*+/g)?.length ?? 0) <= MAX_WILDCARDS);
  return ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
}

/** What git ignores below `root`. It reads each of git's files when it is first needed. */
export class IgnoreRules {
  /** By folder, the rules that hold in it, innermost first. */
  readonly #chains = new Map<string, Promise<FolderRules[]>>();
  readonly #folders = new Map<string, boolean>();

  constructor(private readonly root: string, private readonly read: ReadFile) {}

  /** True if git ignores `path`, and tracks nothing at or below it. */
  async isIgnored(path: string, isFolder: boolean): Promise<boolean> {
    // A folder may also be ignored through all that it holds, as by its own .gitignore.
    const isHollow = async (): Promise<boolean> =>
      await this.#matches(`${path}/any`, false) && await this.#matches(`${path}/.any`, false);
    if (!await this.#matches(path, isFolder) && !(isFolder && await isHollow())) return false;
    const top = (await this.#chain(parentOf(path))).find(({ tracked }) => tracked);
    return !top || !(await top.tracked!()).has(below(top.folder, path));
  }

  async #matches(path: string, isFolder: boolean): Promise<boolean> {
    const parent = parentOf(path);
    if (parent && !this.#folders.has(parent)) {
      this.#folders.set(parent, await this.#matches(parent, true));
    }
    if (this.#folders.get(parent)) return true;
    for (const { folder, patterns, tracked } of await this.#chain(parent)) {
      for (const each of patterns) {
        const verdict = attempt(() => each.test(below(folder, path) + (isFolder ? "/" : "")));
        if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
      }
      if (tracked) break;
    }
    return false;
  }

  #chain(folder: string): Promise<FolderRules[]> {
    let chain = this.#chains.get(folder);
    if (!chain) {
      chain = Promise.all([this.#load(folder), folder ? this.#chain(parentOf(folder)) : []])
        .then(([own, above]) => [own, ...above]);
      this.#chains.set(folder, chain);
    }
    return chain;
  }

  async #load(folder: string): Promise<FolderRules> {
    const at = join(this.root, folder);
    const text = async (path: string): Promise<string> => toText(await this.read(path) ?? NO_BYTES);
    const git = resolve(at, /^gitdir: (.+)/.exec(await text(`${at}/.git`))?.[1] ?? ".git");
    const sources = [await this.read(`${at}/.gitignore`)];
    const patterns = (): Ignore[] => sources.flatMap((data) => data ? parsePatterns(data) : []);
    if (!await this.read(`${git}/HEAD`)) return { folder, patterns: patterns() };
    sources.push(
      await this.read(resolve(git, (await text(`${git}/commondir`)).trim(), "info/exclude")),
    );
    let paths: Promise<ReadonlySet<string>> | undefined;
    const tracked = (): Promise<ReadonlySet<string>> =>
      paths ??= this.read(`${git}/index`).then((index) => trackedPaths(index ?? NO_BYTES));
    return { folder, patterns: patterns(), tracked };
  }
}

const below = (folder: string, path: string): string =>
  folder ? path.slice(folder.length + 1) : path;
