import { basename, dirname, join, resolve } from "node:path";
import { canonicalPath, isWithin } from "../../host/files/paths.ts";
import { entriesOf, exists, smallText } from "../../host/files/probes.ts";
import { lstat } from "../../host/files/stat.ts";

const MAX_NESTING = 8;
const MAX_GIT_FOLDERS = 2000;

const pathIn = (file: string, pattern: RegExp): string | undefined => {
  const named = pattern.exec(smallText(file))?.[1]?.trim();
  return named ? canonicalPath(resolve(dirname(file), named)) : undefined;
};

/** Where a `.git` file leads. */
export const pointerTarget = (file: string): string | undefined => pathIn(file, /^gitdir: (.+)/);

export const isWorktreeRecord = (gitFolder: string): boolean =>
  basename(dirname(gitFolder)) === "worktrees";

/** The checkout that a submodule's git directory names. */
export const checkoutOf = (gitFolder: string): string | undefined =>
  pathIn(join(gitFolder, "config"), /^\s*worktree\s*=\s*(.+)$/m);

/**
 * The repository outside the workspace that its `.git` file points to. Tools may have written that
 * file, so it is trusted only if the repository, which they cannot write, points back.
 */
export function linkedRepository(workspace: string): string | undefined {
  const pointer = join(workspace, ".git");
  if (lstat(pointer)?.type !== "file") return undefined;
  const target = pointerTarget(pointer);
  if (!target || isWithin(target, workspace) || !exists(join(target, "HEAD"))) return undefined;
  if (!isWorktreeRecord(target)) {
    return checkoutOf(target) === workspace ? target : undefined;
  }
  // Derived from the path, since the `commondir` file could name any other repository.
  const common = dirname(dirname(target));
  const pointsBack = pathIn(join(target, "gitdir"), /^(.+)/) === pointer;
  return pointsBack && exists(join(common, "objects")) ? common : undefined;
}

/** `folder`, and the git directories of its worktrees and submodules that `takes` accepts. */
export function gitFoldersIn(folder: string, takes = (_path: string): boolean => true): string[] {
  const found: string[] = [];
  const visit = (path: string, depth: number): void => {
    if (depth > MAX_NESTING || found.length > MAX_GIT_FOLDERS) return;
    // A submodule's name may hold slashes, so a plain folder may lie between two git directories.
    const isGit = depth === 0 || exists(join(path, "HEAD"));
    if (isGit && depth > 0 && !takes(path)) return;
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

/** The git directory of `checkout`, if it lies inside. */
export function repositoryIn(checkout: string): string {
  const dotGit = join(checkout, ".git");
  const type = lstat(dotGit)?.type;
  if (type === "folder" || type === undefined) return dotGit;
  const named = type === "file" ? pointerTarget(dotGit) : canonicalPath(dotGit);
  return named && isWithin(named, checkout) ? named : dotGit;
}

/** The `.git` file that a worktree's record names. Tools can write records, so it must point back. */
export function pointerOf(record: string): string | undefined {
  const pointer = pathIn(join(record, "gitdir"), /^(.+)/);
  if (!pointer || basename(pointer) !== ".git") return undefined;
  return pointerTarget(pointer) === record ? pointer : undefined;
}

/** The `.git` files of the checkouts' other worktrees that lie outside the writable `trees`. */
export function outsideWorktrees(
  checkouts: readonly string[],
  linked: string | undefined,
  trees: readonly string[],
): string[] {
  return [...linked ? [linked] : [], ...checkouts.map(repositoryIn)]
    .flatMap((repository) => gitFoldersIn(repository)).filter(isWorktreeRecord)
    .flatMap((record) => pointerOf(record) ?? [])
    .filter((pointer) => !trees.some((tree) => isWithin(pointer, tree)));
}
