/** Plans a jail's file tree. Pure: `jail.ts` carries it out. */
import { join } from "node:path";
import { isWithin } from "../../../host/files/paths.ts";
import { SandboxRefused } from "../../../policy/controls.ts";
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
  /** Where to make a copy of each protected file, to mount in its place. */
  readonly copies: readonly { path: string; original: string }[];
  /** Outermost first. */
  readonly mounts: readonly NullfsMount[];
}

/**
 * nullfs refuses, with EDEADLK, to mount a path where another nullfs already shows that path. So a
 * folder inside a grant is covered with a blank first. Mounts of files cannot be stacked, so such a
 * file is mounted from a copy, which serves only if it is read-only.
 */
export function planMounts(
  layout: Layout,
  kindOf: (path: string) => PathKind | undefined,
): MountPlan {
  const blanks: { path: string; kind: PathKind }[] = [];
  const copies: { path: string; original: string }[] = [];
  const mounts: NullfsMount[] = [];
  const nextSource = (name: string): string => join(layout.stateFolder, name + mounts.length);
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
    const isShown = !point && target !== "/";
    if (access === "none" || (isShown && kind === "folder")) {
      blanks.push({ path: nextSource("blank"), kind });
      mounts.push({ source: nextSource("blank"), target, writable: false });
    }
    if (access === "none") continue;
    if (!isShown || kind === "folder") {
      mounts.push({ source: target, target, writable: access === "write" });
    } else if (access === "read") {
      copies.push({ path: nextSource("copy"), original: target });
      mounts.push({ source: nextSource("copy"), target, writable: false });
    } else {
      throw new SandboxRefused(
        `a jail cannot make the file ${target} writable in a read-only folder; grant its folder`,
      );
    }
  }
  const devices = inBlank("/dev");
  if (devices) blanks.push({ path: devices, kind: "folder" });
  const links = layout.links.flatMap((original) => {
    const path = inBlank(original);
    return path ? [{ path, original }] : [];
  });
  return { blanks, links, copies, mounts };
}

/**
 * mount_nullfs takes one option for each -o, and the kernel ignores an option that it does not know,
 * such as "ro,nosuid". That goes for `nounixbypass` too, which on newer kernels keeps the host's
 * Unix sockets from working through the mount; the socket canary tells whether it did.
 */
export function mountCommand(root: string, mount: NullfsMount): string[] {
  const options = [mount.writable ? "rw" : "ro", "nosuid", "nounixbypass"]
    .flatMap((option) => ["-o", option]);
  return ["/sbin/mount_nullfs", ...options, mount.source, pointOf(root, mount.target)];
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
