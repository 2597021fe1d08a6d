/** Reads and extends a policy's grants of git remotes. */
import { UsageError } from "../base/errors.ts";
import type { GitGrant, Policy } from "./policy.ts";

export const REMOTE_NAME = /^\w[\w./-]*$/;
/** A branch's name, or a ref's from `refs/` on, in which `*` stands for any text. */
export const REF_PATTERN = /^[^\p{C}\s~^:?[\\]+$/u;

export const remoteOf = ({ target }: Pick<GitGrant, "target">): string => target.split(":")[0]!;

export function parseGitGrant(kind: GitGrant["kind"], target: string): GitGrant {
  const [remote = "", pattern, ...more] = target.split(":");
  const isSound = REMOTE_NAME.test(remote) && more.length === 0 && !pattern?.startsWith("/") &&
    (pattern === undefined || (kind === "push" && REF_PATTERN.test(pattern)));
  if (isSound) return { kind, target };
  const form = kind === "push" ? "REMOTE or REMOTE:PATTERN, as origin:fix-*" : "REMOTE, as origin";
  throw new UsageError(
    `${kind} ${JSON.stringify(target)} is not ${form}; git remote lists the names`,
  );
}

export function gitGrantsOf({ git }: Pick<Policy, "git">): GitGrant[] {
  return [
    ...(git?.fetch ?? []).map((target) => ({ kind: "fetch" as const, target })),
    ...Object.entries(git?.push ?? {}).flatMap((
      [remote, patterns],
    ) => [remote, ...patterns.map((pattern) => `${remote}:${pattern}`)]).map((target) => ({
      kind: "push" as const,
      target,
    })),
  ];
}

export const grantedRemotes = (
  policy: Pick<Policy, "git">,
): string[] => [...new Set(gitGrantsOf(policy).map(remoteOf))];

/** Undefined unless `remote` may be pushed to. */
export function pushPatterns(
  { git }: Pick<Policy, "git">,
  remote: string,
): readonly string[] | undefined {
  return git?.push && Object.hasOwn(git.push, remote) ? git.push[remote] : undefined;
}

export function withGit(policy: Policy, { kind, target }: GitGrant): Policy {
  const [remote = "", ...patterns] = target.split(":");
  const { fetch = [], push = {} } = policy.git ?? {};
  const had = pushPatterns(policy, remote) ?? [];
  const added = kind === "fetch"
    ? { fetch: [...new Set([...fetch, remote])] }
    : { push: { ...push, [remote]: [...new Set([...had, ...patterns])] } };
  return { ...policy, git: { ...policy.git, ...added } };
}

export function withoutRemote(policy: Policy, name: string): Policy {
  const { git: _, ...rest } = policy;
  return gitGrantsOf(policy).filter((grant) => remoteOf(grant) !== name).reduce(withGit, rest);
}
