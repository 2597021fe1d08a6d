import { attempt } from "../../host/errors.ts";
import { entriesOf } from "../../host/file_probes.ts";

/** Readable by default, where they exist. */
export const SYSTEM_PATHS: readonly string[] = [
  "/bin",
  "/etc",
  "/lib",
  "/lib32",
  "/lib64",
  "/libexec",
  "/libx32",
  "/opt",
  "/sbin",
  "/usr",
  "/nix/store",
  "/gnu/store",
  "/run/current-system",
  "/var/lib/dpkg",
  "/var/lib/ca-certificates",
  // Often a link that leads out of /etc.
  "/etc/resolv.conf",
];

/** Folders of links to programs and certificates: large, and never private. */
const LINK_FARMS = ["/etc/alternatives", "/etc/ssl/certs"];

/** What others may not read below `folder`. Root needs no capability to read its own files. */
export function unreadableByOthers(folder: string): string[] {
  return entriesOf(folder).flatMap((entry) => {
    if (entry.isSymlink) return [];
    const path = `${folder}/${entry.name}`;
    const needed = entry.isDirectory ? 0o005 : 0o004;
    const mode = attempt(() => Deno.lstatSync(path))?.mode ?? 0;
    if ((mode & needed) !== needed) return [path];
    return entry.isDirectory && !LINK_FARMS.includes(path) ? unreadableByOthers(path) : [];
  });
}
