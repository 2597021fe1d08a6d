/** Holds a tree to its baseline, after tools have run in it. */
import { basename, dirname } from "node:path";
import { isWithin } from "../../../lib/host/files/paths.ts";
import { exists } from "../../../lib/host/files/probes.ts";
import { identityOf } from "../../../lib/host/files/stamps.ts";
import { lstat } from "../../../lib/host/files/stat.ts";
import { type Baseline, versionOf } from "./baseline.ts";
import { ABSENT, type Entry, isSame, keyOf, type Role } from "./entries.ts";
import { ANY_FILE, type Terms } from "./markers.ts";
import type { PutBack } from "./put_back.ts";
import type { Guarded, Settler } from "./survey.ts";
import { VERDICTS } from "./verdicts.ts";

export function identityAt(path: string): string | undefined {
  const info = lstat(path);
  return info && identityOf(info);
}

export interface CheckOptions {
  /** True for a rebase's file that a command which is still running may be working through. */
  isInUse?(path: string): boolean;
  /** When true, a path may go back to what an earlier baseline held, or be removed. */
  readonly allowsPast?: boolean;
}

export class Check implements Settler {
  /** The folders that were renamed, as their path now and their path in the baseline. */
  readonly #moves: (readonly [string, string])[];
  #names: Map<string, string[]> | undefined;

  /** `terms` has an item for each sandbox that ran. `folders` is as in a baseline, but current. */
  constructor(
    readonly tree: string,
    readonly baseline: Baseline,
    private readonly terms: readonly Terms[],
    folders: ReadonlyMap<string, string>,
    private readonly putBack: PutBack,
    private readonly options: CheckOptions = {},
  ) {
    const paths = new Map(Array.from(baseline.folders, ([path, identity]) => [identity, path]));
    this.#moves = Array.from(folders, ([path, id]) => [path, paths.get(id) ?? path] as const)
      .filter(([now, before]) => now !== before).sort(([a], [b]) => b.length - a.length);
  }

  namesIn(folder: string): string[] {
    if (!this.#names) {
      const paths = this.baseline.entries.keys().filter((key) => /^(hook|helper) /.test(key))
        .map((key) => key.slice(key.indexOf(" ") + 1));
      this.#names = Map.groupBy(paths, (path) => dirname(path));
    }
    return (this.#names.get(this.#formerPath(folder)) ?? []).map((path) => basename(path));
  }

  settle(guarded: Guarded, now: Entry): Entry {
    const { role, path, gitFolder } = guarded;
    const before = this.#before(role, path);
    if (isSame(before ?? ABSENT, now) && before?.leadsTo === now.leadsTo) return now;
    if (this.#mayStay(guarded, now)) return now;
    if (role === "rebase" && this.options.isInUse?.(path)) return before ?? ABSENT;

    const isIntact = !isWithin(gitFolder, this.tree) || exists(`${gitFolder}/HEAD`) &&
        this.baseline.folders.get(this.#formerPath(gitFolder)) === identityAt(gitFolder);
    const wanted = VERDICTS[role]({ ...guarded, tree: this.tree, before, now, isIntact });
    const isNew = !before || before.kind === "absent";
    if (!isSame(wanted, now)) {
      const what = now.kind === "absent" ? "removed" : isNew ? "new" : "changed";
      this.putBack.replace(path, now, wanted, what);
      return wanted;
    }
    if (role === "hook" && now.tracked) this.putBack.tracked.add(path);
    return now;
  }

  #mayStay({ role, path, hooks }: Guarded, now: Entry): boolean {
    if (role === "helper" && !this.#before(role, path)) {
      // Other files than hooks count only in a folder that was known to hold nothing else.
      const folder = this.#before("hooks", hooks!);
      if (!folder || folder.tracked) return true;
    }
    if (this.options.allowsPast) {
      const version = versionOf(keyOf(role, path), now);
      if (now.kind === "absent" || this.baseline.past.includes(version)) return true;
    }
    // The operator granted this very path, or else only the user can have changed it.
    return this.terms.every(({ granted, covered }) =>
      granted.some((tree) => isWithin(path, tree) && isWithin(tree, hooks ?? path)) ||
      covered.some(([tree, identity]) =>
        isWithin(path, tree) && [ANY_FILE, identityAt(tree)].includes(identity)
      )
    );
  }

  #before(role: Role, path: string): Entry | undefined {
    return this.baseline.entries.get(keyOf(role, this.#formerPath(path)));
  }

  #formerPath(path: string): string {
    const move = this.#moves.find(([now]) => isWithin(path, now));
    return move ? move[1] + path.slice(move[0].length) : path;
  }
}
