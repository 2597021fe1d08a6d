import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { attempt } from "../../base/errors.ts";

function ollieFolder(override: string, xdgVariable: string, underHome: string): string {
  const named = Deno.env.get(override);
  if (named) return resolve(named);
  const xdg = Deno.env.get(xdgVariable);
  return join(xdg && isAbsolute(xdg) ? xdg : join(homedir(), underHome), "ollie");
}

export const configFolder = (): string =>
  ollieFolder("OLLIE_CFG_PATH", "XDG_CONFIG_HOME", ".config");

export const dataFolder = (): string =>
  ollieFolder("OLLIE_DATA_PATH", "XDG_DATA_HOME", ".local/share");

/** Holds private copies of Ollie's own code. Safe to delete while nothing runs. */
export const cacheFolder = (): string =>
  ollieFolder("OLLIE_CACHE_PATH", "XDG_CACHE_HOME", ".cache");

/**
 * Holds the sockets and tokens of the toolsrvs that serve over ssh. No setting moves it, so that
 * every toolsrv of this user knows to hide it, whatever its own environment.
 */
export const bridgedFolder = (): string => join(homedir(), ".local/share/ollie/bridged");

/** Whether `path` is `tree` or lies below it. Both are absolute and normalised. */
export function isWithin(path: string, tree: string): boolean {
  return path.startsWith(tree) &&
    (path.length === tree.length || path[tree.length] === "/" || tree === "/");
}

/** `path` with its links resolved as far as it exists. */
export function canonicalPath(path: string): string {
  const real = attempt(() => Deno.realPathSync(path));
  if (real !== undefined) return real;
  const parent = dirname(path);
  return parent === path ? path : join(canonicalPath(parent), basename(path));
}

export const FOLDER_VARIABLES = [
  "NAMESPACE",
  "OLLIE_CFG_PATH",
  "OLLIE_DATA_PATH",
  "OLLIE_CACHE_PATH",
];

/** Makes the folder variables absolute, so that they mean the same in any working directory. */
export function resolveFolderVariables(): void {
  for (const name of FOLDER_VARIABLES) {
    const folder = Deno.env.get(name);
    if (folder) Deno.env.set(name, resolve(folder));
  }
}
