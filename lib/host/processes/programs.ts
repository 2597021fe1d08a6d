import { isAbsolute, join } from "node:path";
import { followLinks } from "../files/links.ts";
import { canonicalPath, isWithin } from "../files/paths.ts";
import { isExecutable } from "../files/probes.ts";

const SYSTEM_FOLDERS = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];
/** Where other package managers and installers put programs. */
const PACKAGE_FOLDERS = [
  "/usr/local/sbin",
  "/usr/local/plan9/bin",
  "/snap/bin",
  "/opt/homebrew/bin",
  "/opt/local/bin",
  "/opt/podman/bin",
  "/home/linuxbrew/.linuxbrew/bin",
  "/run/current-system/sw/bin",
  "/run/current-system/profile/bin",
];
const READ_ONLY_STORE = /^\/(nix|gnu)\/store\//;

const foldersOnPath = (): string[] => (Deno.env.get("PATH") ?? "").split(":").filter(isAbsolute);

/** Whether neither `path` nor a link on the way to it lies in a `writable` tree. */
export function isBeyondReach(path: string, writable: readonly string[]): boolean {
  const { real, links } = followLinks(path);
  return ![real, ...links].some((step) => writable.some((tree) => isWithin(step, tree)));
}

/**
 * Finds a program that will run unconfined. Skips any that a tool could have put in a `writable`
 * tree: `npm run` puts the workspace's node_modules/.bin first on PATH.
 */
export function findHostProgram(name: string, writable: readonly string[]): string | undefined {
  // System folders come first, since a folder on PATH may be in another session's workspace.
  return [...SYSTEM_FOLDERS, ...foldersOnPath()]
    .map((folder) => join(folder, name))
    .find((path) => isExecutable(path) && isBeyondReach(path, writable));
}

/** Like `findHostProgram` when no workspace is known yet, so no writable PATH folder is trusted. */
export function findInstalledProgram(name: string): string | undefined {
  const within = (folders: string[]): string | undefined =>
    folders.map((folder) => join(folder, name)).find(isExecutable);
  return within([...SYSTEM_FOLDERS, ...PACKAGE_FOLDERS]) ??
    within(foldersOnPath().map(canonicalPath).filter((folder) => READ_ONLY_STORE.test(folder)));
}

// The variables needed to reach the desktop. An allowlist, since no list of secrets is complete.
const INHERITED = [
  /^(HOME|USER|LOGNAME|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|TMUX|WSL_INTEROP)$/,
  /^(DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR)$/,
];

/** The environment for an unconfined program: no API keys, and no `writable` tree on PATH. */
export function hostEnvironment(writable: readonly string[]): Record<string, string> {
  const kept = Object.entries(Deno.env.toObject()).filter(([name]) =>
    INHERITED.some((one) => one.test(name))
  );
  const folders = foldersOnPath().filter((folder) => isBeyondReach(folder, writable));
  return { ...Object.fromEntries(kept), PATH: folders.join(":") || "/usr/bin:/bin" };
}
