/** Turns a request into a spec, by looking at the tool host. It creates and changes nothing. */
import { homedir } from "node:os";
import { basename, isAbsolute, join } from "node:path";
import { attempt, messageOf } from "../host/errors.ts";
import { exists } from "../host/file_probes.ts";
import { followLinks } from "../host/links.ts";
import { namespaceFolder } from "../host/namespace.ts";
import { cacheFolder, canonicalPath, configFolder, dataFolder, isWithin } from "../host/paths.ts";
import { codePaths, guestCodePaths } from "../host/self.ts";
import { SandboxRefused } from "./controls.ts";
import { gitControlPaths, linkedRepository } from "./grants/git.ts";
import { type Access, mergeRules, type Origin, type PathRule } from "./grants/rules.ts";
import { SYSTEM_PATHS, unreadableByOthers } from "./grants/system.ts";
import { toolchainsOn } from "./grants/toolchains.ts";
import type { ClientContext, SandboxRequest } from "./policy.ts";
import type { SandboxSpec } from "./spec.ts";

const FALLBACK_PATH = "/usr/local/bin:/usr/bin:/bin";
const HARMLESS_VARIABLES = ["USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ"];

function rules(paths: readonly string[], access: Access, origin: Origin): PathRule[] {
  return [...new Set(paths)].map((path) => ({ path, access, origin }));
}

/** A path of a policy, made absolute but not normalised, so that its links can be judged. */
export function policyPath(path: string, workspace: string): string {
  if (path === "~" || path.startsWith("~/")) return homedir() + path.slice(1);
  return isAbsolute(path) ? path : `${workspace}/${path}`;
}

/** The link, if any, by which a tool could have chosen where `path` leads outside its own trees. */
function plantedLink(path: string, writable: readonly string[]): string | undefined {
  const { real, links } = followLinks(path);
  return links.find((link) => {
    const trees = writable.filter((tree) => isWithin(link, tree));
    return trees.length > 0 && !trees.some((tree) => isWithin(real, tree));
  });
}

function checkGrant(key: string, path: string, writable: readonly string[]): string {
  const { real } = followLinks(path);
  const link = plantedLink(path, writable);
  if (link !== undefined) {
    throw new SandboxRefused(
      `${key}: ${link} is a link that tools can change, and it leads to ${real}. ` +
        "If you mean that place, name it directly.",
    );
  }
  try {
    Deno.statSync(real);
  } catch (error) {
    const cause = error instanceof Deno.errors.NotFound ? "it does not exist" : messageOf(error);
    throw new SandboxRefused(`${key}: ${real} cannot be granted: ${cause}. Create it, or drop it.`);
  }
  return real;
}

function checkWorkspace(cwd: string): string {
  const workspace = followLinks(policyPath(cwd, homedir())).real;
  const info = attempt(() => Deno.statSync(workspace));
  if (!info?.isDirectory) {
    const cause = info ? "is not a folder" : "does not exist";
    throw new SandboxRefused(`the workspace ${cwd} ${cause}. Name a folder with --cwd.`);
  }
  if (Deno.uid() === 0 && info.uid !== 0) {
    throw new SandboxRefused(
      `the workspace ${workspace} belongs to user ${info.uid}, and a confined root has no power ` +
        "over another user's files. Run Ollie as that user.",
    );
  }
  return workspace;
}

async function privateHome(workspace: string, data: string): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(workspace));
  const name = basename(workspace).replace(/[^\w.-]/g, "_").slice(0, 24);
  return join(data, "homes", `${name}-${new Uint8Array(digest, 0, 8).toHex()}`);
}

/** `id` names the sandbox's own folder. */
export async function resolveSpec(
  { cwd, policy }: SandboxRequest,
  context: ClientContext,
  id: string,
): Promise<SandboxSpec> {
  const workspace = checkWorkspace(cwd);
  const userHome = canonicalPath(homedir());
  const data = canonicalPath(dataFolder());
  const home = await privateHome(workspace, data);
  const stateFolder = join(data, "sandboxes", id);
  const variable = (name: string): string | undefined => context.env[name] ?? Deno.env.get(name);
  const variables = (names: readonly string[]): Record<string, string> =>
    Object.fromEntries(names.flatMap((name) => {
      const value = variable(name);
      return value === undefined ? [] : [[name, value]];
    }));
  const stated = (key: "read" | "write" | "protect" | "hide"): string[] =>
    (policy[key] ?? []).map((path) => policyPath(path, workspace));
  const real = (path: string): string => followLinks(path).real;

  const linked = linkedRepository(workspace);
  const writable = [
    workspace,
    join(data, "homes"),
    ...stated("write").map(real),
    linked ?? workspace,
  ];
  checkGrant("cwd", policyPath(cwd, homedir()), writable.filter((tree) => tree !== workspace));
  const granted = (key: "read" | "write"): PathRule[] =>
    rules(stated(key).map((path) => checkGrant(key, path, writable)), key, "policy");
  const trusted = (paths: readonly string[]): string[] =>
    paths.filter((path) => exists(path) && !plantedLink(path, writable)).map(real).filter(exists);

  const PATH = variable("PATH") ?? FALLBACK_PATH;
  const onPath = trusted(PATH.split(":").filter(isAbsolute))
    .filter((folder) => !writable.some((tree) => isWithin(folder, tree)));
  const toolchains = toolchainsOn(onPath, userHome, exists);
  const ollieFolders = [configFolder(), data, cacheFolder(), namespaceFolder()];

  const grants = [
    ...rules(trusted(SYSTEM_PATHS), "read", "system"),
    ...rules(trusted(toolchains.paths).filter((p) => !isWithin(userHome, p)), "read", "toolchain"),
    ...rules([workspace], "write", "workspace"),
    ...rules(linked ? [linked] : [], "write", "git"),
    ...granted("read"),
    ...granted("write"),
    ...rules((await guestCodePaths()).map(real), "read", "sandbox"),
    ...rules([home], "write", "sandbox"),
  ];
  const grantsHome = grants.some(({ path, origin }) =>
    origin !== "system" && isWithin(userHome, path)
  );
  const limits = [
    ...rules(grantsHome || SYSTEM_PATHS.includes(userHome) ? [] : [userHome], "none", "home"),
    ...rules(Deno.uid() === 0 ? unreadableByOthers(real("/etc")) : [], "none", "root-only"),
    ...rules(gitControlPaths(workspace, linked).map(real), "read", "git"),
    ...rules(stated("protect").map(real), "read", "policy"),
    ...rules(stated("hide").map(real), "none", "policy"),
    ...rules((await codePaths()).map(real), "read", "ollie"),
    ...rules([...ollieFolders, ...context.privatePaths].map(real), "none", "ollie"),
  ];

  return {
    policy,
    workspace,
    rules: mergeRules(grants, limits),
    home,
    stateFolder,
    env: { LANG: "C.UTF-8", ...variables(HARMLESS_VARIABLES), ...toolchains.env, PATH, HOME: home },
    passed: variables(policy.env?.pass ?? []),
  };
}
