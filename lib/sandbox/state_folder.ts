/** A sandbox's own folder. A lock on it outlives no toolsrv, so the next can tell what was left. */
import { dirname, join } from "node:path";
import { attempt } from "../base/errors.ts";
import { ensurePrivateFolder, lockNewFolder } from "../host/files/private_folder.ts";
import { entriesOf, smallText } from "../host/files/probes.ts";
import { removeTree } from "../host/files/remove_tree.ts";

/** Creates and locks `folder`, and returns the way to remove it. */
export function claimStateFolder(folder: string, substrate: string): () => Promise<void> {
  ensurePrivateFolder(dirname(folder), "folder of sandboxes");
  const lock = lockNewFolder(folder, 0o700);
  attempt(() => Deno.writeTextFileSync(join(folder, "substrate"), substrate));
  return () => removeTree(folder).finally(() => lock.close());
}

/** The name of the substrate that made `folder`. Empty when it does not say. */
export const ownerOf = (folder: string): string => smallText(join(folder, "substrate"));

/** Removes the folders in `parent` whose toolsrv has gone, once `clear` has ended what they name. */
export async function sweepStateFolders(
  parent: string,
  clear: (folder: string) => Promise<void>,
): Promise<void> {
  for (const { name } of entriesOf(parent)) {
    const folder = join(parent, name);
    using lock = attempt(() => Deno.openSync(folder));
    // Shared, so that a sweep is never taken for an owner.
    if (lock?.tryLockSync(false)) {
      await clear(folder).then(() => removeTree(folder)).catch(() => {});
    }
  }
}

/** Whether a toolsrv, this one or another, holds `folder`. */
export function isClaimed(folder: string): boolean {
  using lock = attempt(() => Deno.openSync(folder));
  return lock !== undefined && !lock.tryLockSync(false);
}
