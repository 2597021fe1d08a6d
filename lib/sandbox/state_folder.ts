/** A sandbox's own folder. A lock on it outlives no toolsrv, so the next can tell what was left. */
import { dirname, join } from "node:path";
import { attempt } from "../base/errors.ts";
import { entriesOf, smallText } from "../host/files/probes.ts";
import { ensurePrivateFolder } from "../host/files/private_folder.ts";
import { removeTree } from "../host/files/remove_tree.ts";

const CLAIM_ATTEMPTS = 5;

/** Creates `folder`, and holds it until the returned file is closed. */
export function lockNewFolder(folder: string, mode: number): Deno.FsFile {
  // Until it is locked, another toolsrv may take it for abandoned.
  for (let tries = 0; tries < CLAIM_ATTEMPTS; tries++) {
    Deno.mkdirSync(folder, { recursive: true, mode });
    const lock = attempt(() => Deno.openSync(folder));
    lock?.lockSync(true);
    if (lock && attempt(() => Deno.statSync(folder))?.ino === lock.statSync().ino) return lock;
    lock?.close();
  }
  throw new Error(`${folder} keeps being removed`);
}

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
