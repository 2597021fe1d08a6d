import { dirname } from "node:path";
import { attempt } from "../../base/errors.ts";
import { exists } from "../../host/files/probes.ts";
import { type FileStat, lstat, stat } from "../../host/files/stat.ts";
import { SandboxRefused } from "../../policy/controls.ts";
import { limitsInWritable, type PathRule } from "../grants/rules.ts";

/** Identifies a file. The inode number alone is not enough, since those are soon reused. */
function identity({ device, inode, type, bornAt, changedAt }: FileStat): string {
  return `${device}:${inode}:${bornAt || (type === "file" ? changedAt : 0)}`;
}

function fingerprint(path: string): string | undefined {
  const info = lstat(path);
  if (info?.type !== "link") return info && identity(info);
  const target = stat(path);
  return `${identity(info)} ${target && identity(target)}`;
}

/** Creates Ollie's folders in writable trees before a tool can, so that mounts can cover them. */
export function createOwnFolders(rules: readonly PathRule[]): void {
  for (const { path, origin } of limitsInWritable(rules)) {
    if (origin !== "ollie" || exists(path)) continue;
    attempt(() => Deno.mkdirSync(path, { recursive: true, mode: 0o700 }));
    if (!exists(path)) throw new SandboxRefused(`Ollie's own ${path} cannot be made, or guarded`);
  }
}

/** Detects guarded paths that appear or are replaced. A mount covers only the original file. */
export class PathWatch {
  readonly #atStart: Map<string, string>;

  /** Construct it before the mounts are made, so that a change in between is detected. */
  constructor(private readonly paths: () => string[]) {
    this.#atStart = this.#look();
  }

  /** Describes the first path that has appeared or been replaced, if any. */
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
      // Check the ancestors too: a folder can be replaced while the file moves into it unchanged.
      for (let path = guarded; path !== "/" && !seen.has(path); path = dirname(path)) {
        const found = fingerprint(path);
        if (found === undefined) break;
        seen.set(path, found);
      }
    }
    return seen;
  }
}
