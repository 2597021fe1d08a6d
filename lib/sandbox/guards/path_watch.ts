import { dirname } from "node:path";
import { attempt } from "../../base/errors.ts";
import { exists } from "../../host/files/probes.ts";
import { identityOf } from "../../host/files/stamps.ts";
import { lstat, stat } from "../../host/files/stat.ts";
import { SandboxRefused } from "../../policy/controls.ts";
import { limitsInWritable, type PathRule } from "../grants/rules.ts";

function fingerprint(path: string): string | undefined {
  const info = lstat(path);
  if (info?.type !== "link") return info && identityOf(info);
  const target = stat(path);
  return `${identityOf(info)} ${target && identityOf(target)}`;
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
  #known: Map<string, string>;
  readonly #added: string[] = [];

  /** Construct it before the mounts are made, so that a change in between is detected. */
  constructor(private readonly paths: () => readonly string[]) {
    this.#known = this.#look();
  }

  /** Watches one more path. Call it before that is mounted. */
  add(path: string): void {
    this.#added.push(path);
    this.#known = new Map([...this.#look([path]), ...this.#known]);
  }

  /** Describes the first path that has appeared or been replaced, if any. */
  change(): string | undefined {
    for (const [path, now] of this.#look()) {
      const before = this.#known.get(path);
      if (now !== before) return `${path} ${before === undefined ? "appeared" : "was replaced"}`;
    }
    return undefined;
  }

  /** The guarded paths that have appeared or been replaced since the last call. */
  takeChanged(): string[] {
    const [paths, before] = [this.paths(), this.#known];
    const now = this.#known = this.#look(paths);
    return paths.filter((path) => now.has(path) && now.get(path) !== before.get(path));
  }

  #look(paths: readonly string[] = [...this.paths(), ...this.#added]): Map<string, string> {
    const seen = new Map<string, string>();
    for (const guarded of paths) {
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

/** Returns a function that describes the first of `folders` that is no longer the same folder. */
export function watchFolders(folders: readonly string[]): () => string | undefined {
  const look = (path: string): string | undefined => {
    const info = lstat(path);
    return info?.type === "folder" ? identityOf(info) : undefined;
  };
  const known = [...new Set(folders)].map((path) => ({ path, identity: look(path) }));
  return () => {
    const lost = known.find(({ path, identity }) => identity && look(path) !== identity);
    return lost && `${lost.path} was ${exists(lost.path) ? "replaced" : "removed"}`;
  };
}
