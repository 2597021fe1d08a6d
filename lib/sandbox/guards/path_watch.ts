import { dirname } from "node:path";
import { attempt } from "../../base/errors.ts";
import { exists } from "../../host/files/probes.ts";
import { type FileStat, lstat, stat } from "../../host/files/stat.ts";
import { SandboxRefused } from "../../policy/controls.ts";
import { limitsInWritable, type PathRule } from "../grants/rules.ts";

/** Which file a name stands for. An inode's number alone is soon used again. */
function identity({ device, inode, type, bornAt, changedAt }: FileStat): string {
  return `${device}:${inode}:${bornAt || (type === "file" ? changedAt : 0)}`;
}

function fingerprint(path: string): string | undefined {
  const info = lstat(path);
  if (info?.type !== "link") return info && identity(info);
  const target = stat(path);
  return `${identity(info)} ${target && identity(target)}`;
}

/** A mount cannot cover what is absent, and a tool must not be the one to make Ollie's config. */
export function createOwnFolders(rules: readonly PathRule[]): void {
  for (const { path, origin } of limitsInWritable(rules)) {
    if (origin !== "ollie" || exists(path)) continue;
    attempt(() => Deno.mkdirSync(path, { recursive: true, mode: 0o700 }));
    if (!exists(path)) throw new SandboxRefused(`Ollie's own ${path} cannot be made, or guarded`);
  }
}

/** A mount stays with the file that it was made on, so one that the user replaces is left bare. */
export class PathWatch {
  readonly #atStart: Map<string, string>;

  /** Make it before the mounts, so that a change in between counts as one. */
  constructor(private readonly paths: () => string[]) {
    this.#atStart = this.#look();
  }

  /** Says what has appeared or been replaced, if anything has. */
  change(): string | undefined {
    for (const [path, now] of this.#look()) {
      const before = this.#atStart.get(path);
      if (now !== before) return `${path} ${before === undefined ? "appeared" : "was replaced"}`;
    }
    return undefined;
  }

  #look(): Map<string, string> {
    const seen = new Map<string, string>();
    for (const guarded of this.paths()) {
      // A folder on the way may be replaced while the file is moved over unchanged.
      for (let path = guarded; path !== "/" && !seen.has(path); path = dirname(path)) {
        const found = fingerprint(path);
        if (found === undefined) break;
        seen.set(path, found);
      }
    }
    return seen;
  }
}
