import { basename, dirname, join, resolve } from "node:path";
import { canonicalPath, isWithin } from "../../host/files/paths.ts";
import { entriesOf, exists, smallText } from "../../host/files/probes.ts";
import { lstat } from "../../host/files/stat.ts";

/** The entries of a git directory that decide which programs git later runs on the host. */
const RUNS_LATER = ["hooks", "config", "config.worktree", "commondir"];
const MAX_NESTING = 8;
const MAX_GIT_FOLDERS = 2000;

const pathIn = (file: string, pattern: RegExp): string | undefined => {
  const named = pattern.exec(smallText(file))?.[1]?.trim();
  return named ? canonicalPath(resolve(dirname(file), named)) : undefined;
};

const checkoutOf = (gitFolder: string): string | undefined =>
  pathIn(join(gitFolder, "config"), /^\s*worktree\s*=\s*(.+)$/m);

/**
 * The repository outside the workspace that its `.git` file points to. Tools may have written that
 * file, so it is trusted only if the repository, which they cannot write, points back.
 */
export function linkedRepository(workspace: string): string | undefined {
  const pointer = join(workspace, ".git");
  if (lstat(pointer)?.type !== "file") return undefined;
  const target = pathIn(pointer, /^gitdir: (.+)/);
  if (!target || isWithin(target, workspace) || !exists(join(target, "HEAD"))) return undefined;
  if (basename(dirname(target)) !== "worktrees") {
    return checkoutOf(target) === workspace ? target : undefined;
  }
  // Derived from the path, since the `commondir` file could name any other repository.
  const common = dirname(dirname(target));
  const pointsBack = pathIn(join(target, "gitdir"), /^(.+)/) === pointer;
  return pointsBack && exists(join(common, "objects")) ? common : undefined;
}

/** `folder`, and the git directories of its worktrees and submodules. */
function gitFoldersIn(folder: string): string[] {
  const found: string[] = [];
  const visit = (path: string, depth: number): void => {
    if (depth > MAX_NESTING || found.length > MAX_GIT_FOLDERS) return;
    // A submodule's name may hold slashes, so a plain folder may lie between two git directories.
    const isGit = depth === 0 || exists(join(path, "HEAD"));
    if (isGit) found.push(path);
    for (
      const parent of isGit
        ? ["modules", "worktrees"].map((name) => join(path, name)).filter(exists)
        : [path]
    ) {
      for (const entry of entriesOf(parent)) {
        if (entry.isDirectory) visit(join(parent, entry.name), depth + 1);
      }
    }
  };
  visit(folder, 0);
  return found;
}

/** The nearest checkout at or above `path`. */
export function checkoutAround(path: string): string | undefined {
  if (exists(join(path, ".git"))) return path;
  return path === dirname(path) ? undefined : checkoutAround(dirname(path));
}

/** The checkouts, other than the workspace, whose `.git` the `granted` trees make writable. */
export function grantedCheckouts(workspace: string, granted: readonly string[]): string[] {
  const near = new Set([workspace, ...granted].flatMap((path) => checkoutAround(path) ?? []));
  return [...near].filter((checkout) =>
    checkout !== workspace && granted.some((tree) => isWithin(join(checkout, ".git"), tree))
  );
}

/** The paths, present or not, through which a tool could make the user's git run its code. */
export function gitControlPaths(
  workspace: string,
  linked: string | undefined,
  others: readonly string[],
): string[] {
  return [...controlPathsOf(workspace, linked), ...others.flatMap((each) => controlPathsOf(each))];
}

/** Git treats such a folder as a repository, whatever its name, when it is run there. */
const isBare = (folder: string): boolean =>
  exists(join(folder, "HEAD")) && ["refs", "commondir"].some((name) => exists(join(folder, name)));

export const isRepository = (folder: string): boolean =>
  exists(join(folder, ".git")) || isBare(folder);

/** Like `gitControlPaths` for one repository, which may be bare. */
export function repositoryPaths(folder: string): string[] {
  return [...controlPathsOf(folder), ...isBare(folder) ? controlPathsOf(folder, folder) : []];
}

function controlPathsOf(workspace: string, linked?: string): string[] {
  const dotGit = join(workspace, ".git");
  const info = lstat(dotGit);
  const inside = info?.type === "file"
    ? pathIn(dotGit, /^gitdir: (.+)/)
    : info && canonicalPath(dotGit);
  const repository = linked ?? (inside && isWithin(inside, workspace) ? inside : dotGit);
  const folders = gitFoldersIn(repository);
  const submodulePointers = folders.slice(1).flatMap((folder) => checkoutOf(folder) ?? [])
    .map((checkout) => join(checkout, ".git"));
  return [
    ...info && info.type !== "folder" ? [dotGit] : [],
    ...folders.flatMap((folder) => RUNS_LATER.map((name) => join(folder, name))),
    ...submodulePointers.filter((path) => lstat(path)?.type === "file"),
  ];
}
