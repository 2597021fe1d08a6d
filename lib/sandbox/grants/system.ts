import { followLinks } from "../../host/files/links.ts";
import { entriesOf } from "../../host/files/probes.ts";
import { lstat } from "../../host/files/stat.ts";

const LINUX_PATHS = [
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

const below = (folder: string, names: string): string[] =>
  names.split(" ").map((name) => `${folder}/${name}`);

/**
 * Every Xcode in `applications`, and those that the `selectors` lead into. The shims in /usr/bin
 * need the whole bundle, and xcode-select names only its Contents/Developer.
 */
export function xcodeBundles(applications: string, selectors: readonly string[]): string[] {
  const installed = entriesOf(applications).filter(({ name }) => /^Xcode.*\.app$/.test(name))
    .map(({ name }) => `${applications}/${name}`);
  const selected = selectors
    .flatMap((link) => /^(.+\.app)\/Contents\/Developer$/s.exec(followLinks(link).real)?.[1] ?? []);
  return [...new Set([...installed, ...selected])].sort();
}

const XCODE_SELECTORS = ["/var/db/xcode_select_link", "/var/select/developer_dir"];

const PATHS_BY_SYSTEM: Partial<Record<string, () => string[]>> = {
  // Not all of /System, whose Volumes/Data holds the users' files, nor /Library with its keychains.
  darwin: () => [
    ...below("", "bin etc opt sbin usr nix/store"),
    ...below("/System", "Library Cryptexes Volumes/Preboot/Cryptexes"),
    ...below("/Library", "Apple Developer Frameworks Java Perl Python Ruby"),
    ...below("/var", "select db/dyld db/timezone run/resolv.conf"),
    ...XCODE_SELECTORS,
    ...xcodeBundles("/Applications", XCODE_SELECTORS),
    // The shims refuse to run unless this file says that Xcode's licence was accepted.
    "/Library/Preferences/com.apple.dt.Xcode.plist",
  ],
  // Not all of /usr, which may hold /usr/home.
  freebsd: () => [
    ...below("", "bin etc lib libexec sbin var/run/ld-elf.so.hints var/run/os-release"),
    ...below("/usr", "bin include lib lib32 libdata libexec local sbin share"),
  ],
};

/** Readable by default, where they exist. */
export const SYSTEM_PATHS: readonly string[] = PATHS_BY_SYSTEM[Deno.build.os]?.() ?? LINUX_PATHS;

/** The system's config folders, which also hold secrets that only root may read. */
export const SETTINGS_FOLDERS = ["/etc", ...Deno.build.os === "freebsd" ? ["/usr/local/etc"] : []];

/** Folders of links to programs and certificates: large, and never private. */
const LINK_FARMS = ["/etc/alternatives", "/etc/ssl/certs"];

/** The paths below `folder` that are not world-readable. Even a confined root could read them. */
export function unreadableByOthers(folder: string): string[] {
  return entriesOf(folder).flatMap((entry) => {
    if (entry.isSymlink) return [];
    const path = `${folder}/${entry.name}`;
    const needed = entry.isDirectory ? 0o005 : 0o004;
    const mode = lstat(path)?.mode ?? 0;
    if ((mode & needed) !== needed) return [path];
    return entry.isDirectory && !LINK_FARMS.includes(path) ? unreadableByOthers(path) : [];
  });
}

export const DEVICES = ["null", "zero", "full", "random", "urandom", "tty"].map((n) => `/dev/${n}`);

/** What runtimes read to size their thread pools and heaps. */
export const KERNEL_FACTS = [
  "/sys/devices/system/cpu",
  "/sys/devices/system/node",
  "/sys/kernel/mm/transparent_hugepage",
];
