import { join } from "node:path";
import { attempt } from "../host/errors.ts";
import { entriesOf } from "../host/file_probes.ts";
import { gitControlPaths, linkedRepository } from "./grants/git.ts";

const MAX_NAMED = 8;

type Fingerprints = Map<string, string>;

function fingerprint(path: string, into: Fingerprints): void {
  const link = attempt(() => Deno.readLinkSync(path));
  const info = attempt(() => Deno.statSync(path));
  if (info?.isDirectory) {
    if (link !== undefined) into.set(path, link);
    for (const { name, isDirectory } of entriesOf(path)) {
      if (!name.endsWith(".sample") && !isDirectory) fingerprintFile(join(path, name), into);
    }
  } else fingerprintFile(path, into);
}

// A tool can set a file's mtime back, but not its ctime.
function fingerprintFile(path: string, into: Fingerprints): void {
  const stamps = [Deno.lstatSync, Deno.statSync].flatMap((stat) => {
    const info = attempt(() => stat(path));
    return info ? [info.ino, info.size, info.ctime?.getTime()] : [];
  });
  if (stamps.length > 0) into.set(path, stamps.join());
}

/** Watches git's hooks and config, where no mount covers them. */
export class GitAudit {
  readonly #linked: string | undefined;
  #before: Fingerprints;

  constructor(private readonly workspace: string) {
    this.#linked = linkedRepository(workspace);
    this.#before = this.#snapshot();
  }

  /** What changed since the last call, but for paths that no tool could have changed. */
  notices(isProtected: (path: string) => boolean): string[] {
    const before = this.#before;
    this.#before = this.#snapshot();
    const changes = [...this.#before]
      .filter(([path, now]) => now !== before.get(path) && !isProtected(path))
      .map(([path]) => `${path} (${before.has(path) ? "changed" : "new"})`);
    if (changes.length === 0) return [];
    const more = changes.length > MAX_NAMED ? ` and ${changes.length - MAX_NAMED} more` : "";
    return [
      "git obeys these files outside the sandbox, so read them before you next run it: " +
      changes.slice(0, MAX_NAMED).join(", ") + more,
    ];
  }

  #snapshot(): Fingerprints {
    const found: Fingerprints = new Map();
    for (const path of gitControlPaths(this.workspace, this.#linked)) fingerprint(path, found);
    return found;
  }
}
