/** Audits the repositories that no mount guards. A checkpoint's walk finds them for free. */
import { isWithin } from "../../lib/host/files/paths.ts";
import { entriesOf } from "../../lib/host/files/probes.ts";
import type { Policy } from "../../lib/policy/policy.ts";
import { gitControlPaths, isRepository, repositoryPaths } from "../../lib/sandbox/grants/git.ts";
import { grantedTrees } from "../../lib/sandbox/grants/named_paths.ts";
import { changeNotices, fingerprints } from "../../lib/sandbox/guards/audit.ts";
import type { Store } from "./store/store.ts";

const MAX_REPOSITORIES = 500;

const foldersIn = (tree: string): string[] =>
  entriesOf(tree).filter(({ isDirectory }) => isDirectory).map(({ name }) => `${tree}/${name}`);

/**
 * Reports hooks and config that changed since the last checkpoint, in the repositories among
 * `candidates` and at the top of each writable grant. The first call only records a baseline.
 */
export function checkNestedRepositories(
  store: Store,
  { workspace, policy }: { workspace: string; policy: Policy },
  candidates: readonly string[],
): string[] {
  const granted = grantedTrees(policy, workspace);
  const beside = granted.filter((tree) => !isWithin(tree, workspace))
    .flatMap((tree) => [tree, ...foldersIn(tree)]);
  const found = [...new Set([...candidates, ...beside])].filter(isRepository);
  // The sandbox's own audit already covers these paths.
  const audited = new Set(gitControlPaths(workspace, undefined, granted));
  const paths = found.slice(0, MAX_REPOSITORIES).flatMap(repositoryPaths);
  const now = fingerprints(paths.filter((path) => !audited.has(path)));
  const before = store.swapFingerprints(workspace, now);
  const excess = `of ${found.length} git repositories that tools can write, only the first ` +
    `${MAX_REPOSITORIES} are checked for changed hooks and config; use a narrower workspace`;
  return [
    ...before ? changeNotices(before, now) : [],
    ...found.length > MAX_REPOSITORIES ? [excess] : [],
  ];
}
