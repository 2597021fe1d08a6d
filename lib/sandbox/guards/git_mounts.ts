import { canonicalPath, isWithin } from "../../host/files/paths.ts";
import { grantedTrees } from "../grants/named_paths.ts";
import { accessTo } from "../grants/rules.ts";
import type { SandboxSpec } from "../grants/spec.ts";
import { PathWatch } from "./path_watch.ts";

/** Finds git's guarded paths that no mount covers any more, or yet. */
export class GitMounts {
  readonly #watch: PathWatch;

  /** Construct it before the mounts are made, so that a change in between is detected. */
  constructor(private readonly spec: SandboxSpec) {
    this.#watch = new PathWatch(spec.gitGuarded);
  }

  /** The real paths that tools can now write, but should not. Each is returned once. */
  takeUncovered(): string[] {
    const changed = this.#watch.takeChanged();
    if (changed.length === 0) return [];
    const { rules, policy, workspace } = this.spec;
    const others = rules.filter(({ origin, restricts }) => !(restricts && origin === "git"));
    const granted = [workspace, ...grantedTrees(policy, workspace)];
    return [...new Set(changed.map(canonicalPath))].filter((path) =>
      accessTo(others, path) === "write" && !granted.some((tree) => isWithin(tree, path))
    );
  }
}
