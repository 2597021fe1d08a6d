/** Converts path rules to Landlock grants. Landlock only adds, so it cannot deny inside a grant. */
import { isWithin } from "../../../host/files/paths.ts";
import type { PathRule } from "../../grants/rules.ts";
import type { LandlockGrant } from "../../linux_kernel/plan/helper_plan.ts";
import { RIGHTS } from "../../linux_kernel/plan/landlock_abi.ts";
import { entriesOf } from "../../../host/files/probes.ts";

/** Lists the names in a folder, except links, since a link's target has its own rule. */
export type ListFolder = (folder: string) => string[];

export const listFolder: ListFolder = (folder) =>
  entriesOf(folder).filter((entry) => !entry.isSymlink).map(({ name }) => name);

/** Grants read access to `folder` without its `holes`, by granting each of the other entries. */
function around(folder: string, holes: readonly PathRule[], list: ListFolder): LandlockGrant[] {
  const inside = holes.filter((hole) => isWithin(hole.path, folder));
  if (inside.length === 0) return [{ path: folder, rights: RIGHTS.read, optional: true }];
  if (inside.some((hole) => hole.path === folder)) return [];
  // The right to list is inherited, so it also reveals the names inside the holes.
  const listable = inside.every((hole) => hole.origin !== "home");
  return [
    ...listable ? [{ path: folder, rights: RIGHTS.list }] : [],
    ...list(folder).flatMap((name) => around(`${folder.replace(/\/$/, "")}/${name}`, inside, list)),
  ];
}

export function landlockGrants(rules: readonly PathRule[], list: ListFolder): LandlockGrant[] {
  const holes = rules.filter((rule) => rule.access === "none");
  return rules.flatMap(({ path, access, restricts }): LandlockGrant[] => {
    if (restricts) return [];
    const below = holes.filter((hole) => isWithin(hole.path, path));
    if (access === "read" && below.length > 0) return around(path, below, list);
    return [{ path, rights: access === "write" ? RIGHTS.write : RIGHTS.read }];
  });
}
