/** Saves each file that undo removes or overwrites: it may be the user's edit, or the only copy. */
import { basename, dirname, join } from "node:path";
import { messageOf, UserError } from "../../lib/base/errors.ts";
import { dataFolder } from "../../lib/host/files/paths.ts";
import { syncFolder } from "../../lib/host/files/sync_folder.ts";
import type { Covered, Store } from "./store.ts";

/** Concurrent syncs share one flush of the disk. */
const WRITTEN_AT_ONCE = 32;

export interface ReplacedFile extends Covered {
  readonly path: string;
}

async function writeDurably(path: string, data: Uint8Array, mode: number): Promise<void> {
  await Deno.writeFile(path, data, { createNew: true, mode: mode & 0o777 | 0o400 });
  using file = await Deno.open(path);
  await file.sync();
}

async function fill(
  folder: string,
  store: Store,
  replaced: readonly ReplacedFile[],
): Promise<void> {
  const folders = new Set([folder]);
  for (const { path } of replaced) {
    for (let at = dirname(join(folder, path)); !folders.has(at); at = dirname(at)) folders.add(at);
  }
  for (const each of folders) await Deno.mkdir(each, { recursive: true });
  const files = replaced.filter(({ kind }) => kind === "file");
  while (files.length > 0) {
    await Promise.all(
      files.splice(0, WRITTEN_AT_ONCE)
        .map(async ({ path, hash, mode }) =>
          await writeDurably(join(folder, path), store.get(hash), mode)
        ),
    );
  }
  // Links are made last, so that nothing is written through a link that a tool chose.
  for (const { path, hash } of replaced.filter(({ kind }) => kind === "link")) {
    const target = new TextDecoder("utf-8", { ignoreBOM: true }).decode(store.get(hash));
    await Deno.symlink(target, join(folder, path));
  }
  for (const each of [...folders, dirname(folder), dataFolder()]) await syncFolder(each);
}

/** Copies files and links to a new folder, which outlives the session, and returns its path. */
export async function setAside(
  store: Store,
  workspace: string,
  replaced: readonly ReplacedFile[],
): Promise<string> {
  const parent = join(dataFolder(), "undone");
  const name = basename(workspace).replace(/[^\w.-]/g, "_").slice(0, 24);
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  let folder: string | undefined;
  try {
    await Deno.mkdir(parent, { recursive: true, mode: 0o700 });
    folder = await Deno.makeTempDir({ dir: parent, prefix: `${name}-${time}-` });
    await fill(folder, store, replaced);
    return folder;
  } catch (error) {
    if (folder) await Deno.remove(folder, { recursive: true }).catch(() => {});
    throw new UserError(
      `nothing was undone, because what it would remove cannot be kept in ${parent}: ` +
        `${messageOf(error)}; mend that, and try again`,
    );
  }
}
