/** A sandbox's own folder. A lock on it outlives no toolsrv, so the next can tell what was left. */
import { dirname, join } from "node:path";
import { attempt } from "../host/errors.ts";
import { entriesOf } from "../host/file_probes.ts";
import { ensurePrivateFolder } from "../host/private_folder.ts";
import { removeTree } from "../host/remove_tree.ts";

const CLAIM_ATTEMPTS = 5;

/** Creates and locks `folder`, and returns the way to remove it. */
export function claimStateFolder(folder: string): () => Promise<void> {
  ensurePrivateFolder(dirname(folder), "folder of sandboxes");
  // Until it is locked, another toolsrv may take it for abandoned.
  for (let tries = 0; tries < CLAIM_ATTEMPTS; tries++) {
    Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
    const lock = attempt(() => Deno.openSync(folder));
    lock?.lockSync(true);
    if (lock && attempt(() => Deno.statSync(folder))?.ino === lock.statSync().ino) {
      return () => removeTree(folder).finally(() => lock.close());
    }
    lock?.close();
  }
  throw new Error(`${folder} keeps being removed`);
}

/** Removes the folders in `parent` whose toolsrv has gone. */
export async function sweepStateFolders(parent: string): Promise<void> {
  for (const { name } of entriesOf(parent)) {
    const folder = join(parent, name);
    using lock = attempt(() => Deno.openSync(folder));
    if (lock?.tryLockSync(true)) await removeTree(folder).catch(() => {});
  }
}

/** Whether a toolsrv, this one or another, holds `folder`. */
export function isClaimed(folder: string): boolean {
  using lock = attempt(() => Deno.openSync(folder));
  return lock !== undefined && !lock.tryLockSync(false);
}
