/** Where olliesrv's tree is mounted. Asks only the kernel's table, since a mount may not answer. */
import { ownMountinfo, parseMountinfo } from "./mount_table.ts";

export const TREE_SUBTYPE = "ollie";

export interface TreeMount {
  readonly path: string;
  readonly source: string;
}

/** The source by which a mount names the service, on this machine, that it shows. */
export const sourceFor = (servicePid: number | undefined): string =>
  `olliesrv:${servicePid ?? "remote"}`;

/** This user's mounts. The kernel keeps a user out of the others. */
export function treeMounts(): TreeMount[] {
  if (Deno.build.os !== "linux") return [];
  const [mountinfo, treeType] = [ownMountinfo(), `fuse.${TREE_SUBTYPE}`];
  // This is asked before every tool call, and the answer is nearly always none.
  if (!mountinfo.includes(treeType)) return [];
  return parseMountinfo(mountinfo)
    .filter(({ type, options }) => type === treeType && options.includes(`user_id=${Deno.uid()}`))
    .map(({ point, source }) => ({ path: point, source }));
}

export const isTreeMount = (folder: string): boolean =>
  treeMounts().some(({ path }) => path === folder);
