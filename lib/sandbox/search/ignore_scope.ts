import { NO_BYTES, toText } from "../../base/bytes.ts";
import { attempt } from "../../base/errors.ts";
import { type IgnoreFile, isIgnored, parseIgnoreFile } from "../../host/git/ignore.ts";
import { parseIndex } from "../../host/git/index_file.ts";

const MAX_RULES_BYTES = 1024 * 1024;
const MAX_INDEX_BYTES = 256 * 1024 * 1024;

/** Empty unless `path` is a regular file of a sane size. Git too follows no linked `.gitignore`. */
function contentOf(path: string, maxBytes = MAX_RULES_BYTES): Uint8Array {
  return attempt(() => {
    const { isFile, size } = Deno.lstatSync(path);
    return isFile && size <= maxBytes ? Deno.readFileSync(path) : undefined;
  }) ?? NO_BYTES;
}

/** The folder that a one-line file of git's names, such as a worktree's `.git`. */
function namedBy(folder: string, file: string): string | undefined {
  const target = toText(contentOf(`${folder}/${file}`)).replace(/^gitdir: /, "").trimEnd();
  if (!target) return undefined;
  return target.startsWith("/") ? target : `${folder}/${target}`;
}

/** Reads the index only when asked, since most searches meet few ignored names. */
function trackedIn(gitFolder: string): (path: string) => boolean {
  const read = (name: string) => parseIndex(contentOf(`${gitFolder}/${name}`, MAX_INDEX_BYTES));
  let lists: ReadonlySet<string>[] | undefined;
  return (path) => {
    if (!lists) {
      const { paths, sharedFile } = read("index");
      lists = sharedFile ? [paths, read(sharedFile).paths] : [paths];
    }
    return lists.some((paths) => paths.has(path));
  };
}

/** What decides which entries of one folder are ignored. */
export interface IgnoreScope {
  /** The folder's path from the top of its checkout, or "" for the top. */
  readonly folder: string;
  readonly files: readonly IgnoreFile[];
  readonly isTracked: (path: string) => boolean;
  /** Set inside an ignored folder: only tracked files count there, or all if the call named it. */
  readonly includes?: "tracked" | "all";
}

/** What the user's git ignores in every repository. toolsrv names the file. */
function userRules(): IgnoreFile {
  const path = attempt(() => Deno.realPathSync(Deno.env.get("OLLIE_IGNORE_FILE") ?? ""));
  return parseIgnoreFile(path ? contentOf(path) : NO_BYTES, "");
}

const TOP: IgnoreScope = { folder: "", files: [], isTracked: () => false };

const pathIn = ({ folder }: IgnoreScope, name: string): string =>
  folder ? `${folder}/${name}` : name;

const matchesRule = (scope: IgnoreScope, name: string, isFolder: boolean): boolean =>
  scope.includes !== undefined || isIgnored(scope.files, pathIn(scope, name), isFolder);

export function ignores(scope: IgnoreScope, name: string, isFolder: boolean): boolean {
  return scope.includes !== "all" && matchesRule(scope, name, isFolder) &&
    !scope.isTracked(pathIn(scope, name));
}

/** The scope of the subfolder `name`, before its own files are read. */
export function scopeBelow(scope: IgnoreScope, name: string, named: boolean): IgnoreScope {
  const inIgnored = named ? "all" : scope.includes ?? "tracked";
  const includes = matchesRule(scope, name, true) ? inIgnored : undefined;
  return { ...scope, folder: pathIn(scope, name), includes };
}

/** Adds the rules of the folder at `path`. A repository there starts afresh, as it does for git. */
export function withOwnRules(
  scope: IgnoreScope,
  path: string,
  holds: (name: string) => boolean,
): IgnoreScope {
  if (holds(".git")) {
    const gitFolder = namedBy(path, ".git") ?? `${path}/.git`;
    const exclude = contentOf(`${namedBy(gitFolder, "commondir") ?? gitFolder}/info/exclude`);
    scope = {
      folder: "",
      files: [userRules(), parseIgnoreFile(exclude, "")],
      isTracked: trackedIn(gitFolder),
    };
  }
  if (scope.includes || !holds(".gitignore")) return scope;
  const own = parseIgnoreFile(contentOf(`${path}/.gitignore`), scope.folder);
  return { ...scope, files: [...scope.files, own] };
}

/**
 * The scope of the folder that a call names, from the rules above it. Those count from the top of
 * its repository. With no repository, or one that ignores the whole workspace, they count from the
 * workspace, which is the current folder.
 */
export function scopeAt(path: string): IgnoreScope {
  const workspace = Deno.cwd();
  let scope: IgnoreScope | undefined;
  let above = "";
  for (const name of Deno.realPathSync(path).split("/").filter(Boolean)) {
    const holds = (file: string) => attempt(() => Deno.lstatSync(`${above}/${file}`)) !== undefined;
    if (holds(".git")) scope = TOP;
    scope &&= scopeBelow(withOwnRules(scope, above, holds), name, true);
    above += `/${name}`;
    if (above === workspace && (!scope || scope.includes)) scope = TOP;
  }
  return scope ?? TOP;
}
