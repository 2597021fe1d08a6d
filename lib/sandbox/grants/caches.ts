/** The user's package caches, which tools may read. None of these folders holds a login. */
import { dirname, isAbsolute, join } from "node:path";
import { isWithin } from "../../host/files/paths.ts";
import { smallText } from "../../host/files/probes.ts";
import { stat } from "../../host/files/stat.ts";

export interface PackageCache {
  readonly name: string;
  /** Where the user's own programs keep it. It need not exist. */
  readonly source: string;
  /** Where those programs look for it in a sandbox. */
  readonly target: string;
}

type Variables = Readonly<Record<string, string | undefined>>;

/** pnpm links files out of its store, so it keeps one on each file system that holds a project. */
function pnpmStoreBeside(workspace: string): string {
  const onDevice = (path: string): boolean => stat(path)?.device === stat(workspace)?.device;
  const isOwn = (path: string): boolean => Deno.statSync(path).uid === Deno.uid();
  let top = workspace;
  for (let path = workspace; onDevice(path); path = dirname(path)) {
    if (isOwn(path)) top = path;
    if (path === "/") break;
  }
  return join(top, ".pnpm-store");
}

export function packageCaches(home: string, workspace: string, env: Variables): PackageCache[] {
  /** The first of `named` that is a path, or else `usual`, which starts at the home folder. */
  const place = (usual: string, ...named: (string | undefined)[]): string =>
    named.map((path) => path?.replace(/^(~|\$\{user\.home\})(?=\/)/, home))
      .find((path) => path && isAbsolute(path)) ?? (isAbsolute(usual) ? usual : join(home, usual));
  const setIn = (file: string, key: string): string | undefined =>
    RegExp(`^\\s*${key}\\s*=\\s*"?(.*?)"?\\s*$`, "m").exec(smallText(join(home, file)))?.[1];
  const cache = place(".cache", env.XDG_CACHE_HOME);
  const data = place(".local/share", env.XDG_DATA_HOME);
  const go = (key: string): string | undefined => env[key] || setIn(".config/go/env", key);
  const modules = place(`${place("go", go("GOPATH")?.split(":")[0])}/pkg/mod`, go("GOMODCACHE"));
  const [cargo, gradle] = [place(".cargo", env.CARGO_HOME), place(".gradle", env.GRADLE_USER_HOME)];
  const npm = place(".npm", env.npm_config_cache, env.NPM_CONFIG_CACHE, setIn(".npmrc", "cache"));
  const maven = /<localRepository>\s*(.*?)\s*</
    .exec(smallText(join(home, ".m2/settings.xml")).replace(/<!--.*?-->/gs, ""))?.[1];
  const pnpm = place(`${data}/pnpm`, env.PNPM_HOME);
  const sharesDevice = isWithin(workspace, home) || stat(home)?.device === stat(workspace)?.device;
  const store = place(
    sharesDevice ? `${pnpm}/store` : pnpmStoreBeside(workspace),
    setIn(".npmrc", "store-dir"),
    setIn(".config/pnpm/rc", "store-dir"),
  );
  const table: Record<string, [target: string, source?: string]> = {
    // Not all of `mod`, whose clones name their remotes. Go unpacks what it needs from these.
    "go": ["go/pkg/mod/cache/download", `${modules}/cache/download`],
    "cargo": [".cargo/registry", `${cargo}/registry`],
    "cargo-git": [".cargo/git", `${cargo}/git`],
    "maven": [".m2/repository", place(".m2/repository", maven)],
    "maven-wrapper": [".m2/wrapper"],
    "gradle": [".gradle/caches/modules-2", `${gradle}/caches/modules-2`],
    "gradle-wrapper": [".gradle/wrapper", `${gradle}/wrapper`],
    // Not the index beside it, which can hold a request's Authorization. See npm_index.ts.
    "npm": [".npm/_cacache/content-v2", `${npm}/_cacache/content-v2`],
    // node_modules records the store's path, and pnpm refuses to work with another.
    "pnpm": [store, store],
    "pnpm-metadata": [".cache/pnpm", `${cache}/pnpm`],
    "pnpm-versions": [".local/share/pnpm/.tools", `${pnpm}/.tools`],
    "corepack": [".cache/node/corepack", place(`${cache}/node/corepack`, env.COREPACK_HOME)],
    "yarn": [".yarn/berry/cache"],
    "uv": [".cache/uv", place(`${cache}/uv`, env.UV_CACHE_DIR)],
    "uv-python": [".local/share/uv/python", `${data}/uv/python`],
  };
  return Object.entries(table).map(([name, [target, source = target]]) => (
    { name, source: place(source), target: place(target) }
  ));
}
