import { homedir } from "node:os";
import { join, relative } from "node:path";
import { canonicalPath, isWithin } from "../../host/files/paths.ts";
import { checkoutAround, pointerTarget } from "./git.ts";
import { pathsInIndex } from "./git_named.ts";
import { policyPath } from "./named_paths.ts";

/** The root of the repository that `dir` is a subfolder of, if that is to be the workspace. */
export function workspaceAround(dir: string): string | undefined {
  const folder = canonicalPath(policyPath(dir, homedir()));
  const root = checkoutAround(folder);
  // A dotfiles repository in the home folder is above every project, and is part of none.
  if (!root || root === folder || isWithin(canonicalPath(homedir()), root)) return undefined;
  const dotGit = join(root, ".git");
  if ([root, dotGit].some((path) => Deno.lstatSync(path).uid !== Deno.uid())) return undefined;
  const tracked = pathsInIndex(join(pointerTarget(dotGit) ?? dotGit, "index"));
  return tracked.has(relative(root, folder)) ? root : undefined;
}
