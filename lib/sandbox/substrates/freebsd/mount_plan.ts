/** Plans a jail's file tree. Pure: `jail.ts` carries it out. */
import { join } from "node:path";
import { isWithin } from "../../../host/files/paths.ts";
import { fixedFolders, type Layout, rulesWithTemp } from "../bsd/layout.ts";

export type PathKind = "folder" | "file";

/** A nullfs mount. `target` is a path in the jail. */
export interface NullfsMount {
  readonly source: string;
  readonly target: string;
  readonly writable: boolean;
}

export interface MountPlan {
  /** Empty files and folders to make first, all in the state folder. */
  readonly blanks: readonly { path: string; kind: PathKind }[];
  /** Where to make a copy of each of the host's links. */
  readonly links: readonly { path: string; original: string }[];
  /** Outermost first. */
  readonly mounts: readonly NullfsMount[];
}

export function planMounts(
  layout: Layout,
  kindOf: (path: string) => PathKind | undefined,
): MountPlan {
  const blanks: { path: string; kind: PathKind }[] = [];
  const mounts: NullfsMount[] = [];
  /** The host path behind `path`, if it lies in a blank folder and so must be created. */
  const inBlank = (path: string): string | undefined => {
    const above = mounts.findLast(({ target }) => isWithin(path, target));
    if (!above || above.source === above.target) return undefined;
    return join(above.source, path.slice(above.target.length));
  };
  const rules = rulesWithTemp(layout);
  const wanted = [
    ...rules.some(({ path }) => path === "/") ? [] : [{ path: "/", access: "none" }],
    ...rules,
    // A mount point cannot be renamed.
    ...fixedFolders(layout).filter((path) => !rules.some((rule) => rule.path === path))
      .map((path) => ({ path, access: "write" })),
  ].sort((a, b) => a.path.length - b.path.length);
  for (const { path: target, access } of wanted) {
    const kind = kindOf(target);
    if (!kind) continue;
    const point = inBlank(target);
    if (point) blanks.push({ path: point, kind });
    const source = access === "none" ? join(layout.stateFolder, `blank${mounts.length}`) : target;
    if (access === "none") blanks.push({ path: source, kind });
    mounts.push({ source, target, writable: access === "write" });
  }
  const devices = inBlank("/dev");
  if (devices) blanks.push({ path: devices, kind: "folder" });
  const links = layout.links.flatMap((original) => {
    const path = inBlank(original);
    return path ? [{ path, original }] : [];
  });
  return { blanks, links, mounts };
}

/** `closesSockets` keeps the host's Unix sockets from working through it, on newer kernels. */
export function mountCommand(root: string, mount: NullfsMount, closesSockets: boolean): string[] {
  const options = [
    mount.writable ? "rw" : "ro",
    "nosuid",
    ...closesSockets ? ["nounixbypass"] : [],
  ];
  return ["/sbin/mount_nullfs", "-o", options.join(), mount.source, pointOf(root, mount.target)];
}

export const pointOf = (root: string, target: string): string =>
  target === "/" ? root : root + target;

export function jailCommand(name: string, root: string, networked: boolean): string[] {
  const addresses = networked ? "inherit" : "disable";
  return [
    ...["/usr/sbin/jail", "-c", `name=${name}`, `path=${root}`, "host=inherit", "persist"],
    ...[`ip4=${addresses}`, `ip6=${addresses}`, "enforce_statfs=2", "securelevel=3"],
    ...["children.max=0", "allow.noset_hostname", "allow.noreserved_ports"],
  ];
}
