/**
 * One sandbox's use of a private home, which other sandboxes may be using too. It makes the mount
 * points that lie in the home, and gives the sandbox cache layers that no other writes.
 */
import { join, relative } from "node:path";
import { attempt } from "../../../base/errors.ts";
import { entriesOf, smallText } from "../../../host/files/probes.ts";
import { identityOf } from "../../../host/files/stamps.ts";
import { lstat } from "../../../host/files/stat.ts";
import { layersOf } from "../../grants/private_home.ts";
import type { SandboxSpec } from "../../grants/spec.ts";
import { openExactly } from "./open_path.ts";

/** Tools of another sandbox may be changing the home, so a path is used through its open folder. */
function inFolderOf(path: string, act: (name: string) => void): void {
  const cut = path.lastIndexOf("/");
  using folder = openExactly(path.slice(0, cut));
  if (folder) act(folder.handle + path.slice(cut));
}

function lockOf(folder: string): Deno.FsFile {
  Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
  return Deno.openSync(folder);
}

export class HomeLease implements Disposable {
  /** This sandbox's folder of layers. It outlasts the sandbox, and a later one takes it over. */
  readonly layers: string;
  /** The layers that other sandboxes have, or had. */
  readonly otherLayers: readonly string[];
  /** Lists what was put in the home for some sandbox, and is to go when none is left. */
  readonly #record: string;
  readonly #home: string;
  readonly #lock: Deno.FsFile;
  readonly #mountPoints = new Map<string, string>();

  constructor({ home, innerHome, seeds }: SandboxSpec) {
    this.#home = home;
    const folder = layersOf(home);
    this.#record = join(folder, "placeholders");
    using turn = lockOf(folder);
    turn.lockSync(true);
    const slots = entriesOf(folder).filter(({ isDirectory }) => isDirectory)
      .map(({ name }) => Number(name)).sort((a, b) => a - b);
    const free = slots.filter((slot) => {
      using lock = lockOf(join(folder, String(slot)));
      return lock.tryLockSync(true);
    });
    if (free.length === slots.length) this.#removePlaceholders();
    const own = free[0] ?? (slots.at(-1) ?? -1) + 1;
    this.layers = join(folder, String(own));
    this.otherLayers = slots.filter((slot) => slot !== own).map((slot) =>
      join(folder, String(slot))
    );
    this.#lock = lockOf(this.layers);
    this.#lock.lockSync(true);
    for (const seed of seeds) if ("link" in seed) this.#note(relative(innerHome, seed.path));
  }

  /** Has the link or mount point at `path`, which starts at the home, removed in time. */
  #note(path: string): void {
    attempt(() =>
      Deno.writeTextFileSync(this.#record, `${JSON.stringify(path)}\n`, { append: true })
    );
  }

  /** Makes a mount point and its folders. Whatever is in the way is renamed. */
  makeMountPoint(path: string, isFolder: boolean): void {
    const names = path.split("/").filter(Boolean);
    names.forEach((name, index) => {
      const inner = names.slice(0, index + 1).join("/");
      const whole = join(this.#home, inner);
      if (this.#mountPoints.has(whole)) return;
      const type = isFolder || index < names.length - 1 ? "folder" : "file";
      const present = lstat(whole)?.type;
      if (present !== type) {
        this.#note(inner);
        inFolderOf(whole, (at) => {
          if (present === "link") Deno.removeSync(at);
          else if (present) Deno.renameSync(at, `${at}.displaced-${Date.now()}`);
          // A sandbox without this grant must not take the placeholder for an empty file. Programs
          // may fail on a config that they cannot read, and an empty one does no harm.
          const mode = name.startsWith(".") || inner.startsWith(".") ? 0o600 : 0;
          // Another sandbox may be making the same.
          attempt(() =>
            type === "folder"
              ? Deno.mkdirSync(at)
              : Deno.writeTextFileSync(at, "", { createNew: true, mode })
          );
        });
      }
      const made = lstat(whole);
      if (made) this.#mountPoints.set(whole, identityOf(made));
    });
  }

  /** Describes a mount point that another sandbox's tool has removed, which takes its mount along. */
  loss(): string | undefined {
    for (const [path, identity] of this.#mountPoints) {
      const info = lstat(path);
      if (!info || identityOf(info) !== identity) {
        return `another sandbox removed ~${path.slice(this.#home.length)} from the private home`;
      }
    }
  }

  [Symbol.dispose](): void {
    this.#lock.close();
  }

  #removePlaceholders(): void {
    const paths = smallText(this.#record).split("\n")
      .flatMap((line) => attempt((): string => JSON.parse(line)) ?? []);
    for (const path of [...new Set(paths)].sort().reverse()) {
      attempt(() =>
        inFolderOf(join(this.#home, path), (at) => {
          // A folder that is not empty refuses to go.
          const { isFile, size } = Deno.lstatSync(at);
          if (!isFile || size === 0) Deno.removeSync(at);
        })
      );
    }
    attempt(() => Deno.removeSync(this.#record));
  }
}
