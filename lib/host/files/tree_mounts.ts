/** Finds the mounts of olliesrv's tree. Reads only the mount table, since a mount may hang. */
import { ownMountinfo, parseMountinfo } from "./mount_table.ts";

export const TREE_SUBTYPE = "ollie";

export interface TreeMount {
  readonly path: string;
  readonly source: string;
}

/** A mount's source field, which holds the pid of its olliesrv if that is on this machine. */
export const sourceFor = (servicePid: number | undefined): string =>
  `olliesrv:${servicePid ?? "remote"}`;

/** Lists this user's mounts only. The kernel denies access to those of other users. */
export function treeMounts(): TreeMount[] {
  if (Deno.build.os !== "linux") return [];
  const [mountinfo, treeType] = [ownMountinfo(), `fuse.${TREE_SUBTYPE}`];
  // A fast path: this runs before every tool call, and there is nearly always no mount.
  if (!mountinfo.includes(treeType)) return [];
  return parseMountinfo(mountinfo)
    .filter(({ type, options }) => type === treeType && options.includes(`user_id=${Deno.uid()}`))
    .map(({ point, source }) => ({ path: point, source }));
}

export const isTreeMount = (folder: string): boolean =>
  treeMounts().some(({ path }) => path === folder);
