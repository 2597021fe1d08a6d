import { isAbsolute } from "node:path";
import { exists } from "../../host/files/probes.ts";
import type { Policy, SandboxRequest } from "../../policy/policy.ts";
import { policyPath } from "../grants/named_paths.ts";

const isRelative = (path: string): boolean => !isAbsolute(path) && !/^~(\/|$)/.test(path);

/**
 * The request's policy with its relative paths starting at `dir`, where commands do. `protect` and
 * `hide` also hold from the workspace, which the user may not have thought of. A path that the user
 * granted by an answer is left out once it is gone, or the session could never start again.
 */
export function anchoredPolicy(
  { policy, answered = [] }: SandboxRequest,
  workspace: string,
  dir: string,
): Policy {
  const from = (path: string): string =>
    dir !== workspace && isRelative(path) ? `${dir}/${path}` : path;
  const grants = (paths: readonly string[]): string[] =>
    paths.filter((path) => !answered.includes(path) || exists(policyPath(path, dir))).map(from);
  const limits = (
    paths: readonly string[],
  ): string[] => [...new Set([...paths.map(from), ...paths])];
  const { read, write, protect, hide, drives, files } = policy;
  return {
    ...policy,
    ...read && { read: grants(read) },
    ...write && { write: grants(write) },
    ...protect && { protect: limits(protect) },
    ...hide && { hide: limits(hide) },
    ...drives && { drives: drives.map((drive) => ({ ...drive, source: from(drive.source) })) },
    ...files &&
      {
        files: Object.fromEntries(Object.entries(files).map(([path, text]) => [from(path), text])),
      },
  };
}
