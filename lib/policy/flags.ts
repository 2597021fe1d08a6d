import { resolve } from "node:path";
import { messageOf, UsageError } from "../base/errors.ts";
import type { Flags, FlagValues } from "../cli/command.ts";
import { CLASSES, CONTROLS, SandboxRefused } from "./controls.ts";
import { parseHostPattern } from "./host_patterns.ts";
import { LABELS } from "./labels.ts";
import { loadPolicy } from "./load.ts";
import { withAllowed } from "./network.ts";
import type { Drive, Policy, Remote, SandboxRequest } from "./policy.ts";

export const HOST_FLAGS = {
  host: { value: "[USER@]HOST", help: "run the tools there, over ssh" },
  toolsrv: { value: "COMMAND", help: "how to run toolsrv on that host; default: find or send one" },
} as const satisfies Flags;

export const SANDBOX_FLAGS = {
  cwd: { value: "DIR", help: "the workspace; default: this directory" },
  policy: { value: "NAME|FILE", help: "a policy from the config folder's sandbox/, or a file" },
  class: { value: "CCn", choices: CLASSES, help: "the weakest class of confinement that will do" },
  substrate: {
    value: "LABEL",
    choices: LABELS,
    help: "use only this substrate, as linux/landlock",
  },
  allow: { value: "HOST[:PORT]", repeats: true, help: "let tools reach this host, or *.DOMAIN" },
  drive: { value: "SRC:DST[:rw]", repeats: true, help: "show the host's SRC to tools as DST" },
  record: { help: "record the sandbox's commands and terminals as asciicast" },
  accept: {
    value: "CONTROL",
    choices: CONTROLS,
    repeats: true,
    help: "run even if this control is not enforced",
  },
  ...HOST_FLAGS,
} as const satisfies Flags;

function oneOf<T extends string>(flag: string, value: string, choices: readonly T[]): T {
  const choice = choices.find((each) => each === value);
  if (choice) return choice;
  throw new UsageError(`${flag} ${JSON.stringify(value)} is not one of ${choices.join(", ")}`);
}

export function checkHostPattern(pattern: string): string {
  if (parseHostPattern(pattern)) return pattern;
  throw new UsageError(
    `allow ${
      JSON.stringify(pattern)
    } is not HOST, HOST:PORT or *.DOMAIN; leave out scheme and path`,
  );
}

export function allowedByFlags({ allow = [] }: { readonly allow?: string[] }): string[] {
  return allow.flatMap((list) => list.split(",")).map(checkHostPattern);
}

function parseDrive(text: string): Drive {
  const [, source, target, mode] = /^([^:]+):(\/[^:]*)(?::(ro|rw))?$/.exec(text) ?? [];
  if (source && target) return { source, target, mode: mode === "rw" ? "rw" : "ro" };
  throw new UsageError(`drive ${JSON.stringify(text)} is not SRC:/DST or SRC:/DST:rw`);
}

export function targetFromFlags(
  { host, toolsrv }: FlagValues<typeof HOST_FLAGS>,
): Remote | undefined {
  if (host === undefined) {
    if (toolsrv === undefined) return undefined;
    throw new UsageError("toolsrv names a command on another host; give host too");
  }
  // `--host "$UNSET"` must not silently run the tools on this machine.
  if (host === "" || toolsrv === "") throw new UsageError("host or toolsrv is empty; give a value");
  return { host, ...toolsrv !== undefined && { toolsrv } };
}

/** Builds a request from the flags, and reads its policy file. Relative paths start at `from`. */
export async function requestFromFlags(
  values: FlagValues<typeof SANDBOX_FLAGS>,
  from: string,
): Promise<SandboxRequest> {
  const wanted = values.class === undefined ? undefined : oneOf("class", values.class, CLASSES);
  const accepted = (values.accept ?? []).flatMap((list) => list.split(","))
    .map((control) => oneOf("accept", control, CONTROLS));
  const allowed = allowedByFlags(values);
  const remote = targetFromFlags(values);
  const drives = (values.drive ?? []).map(parseDrive);
  if (values.cwd === "") throw new UsageError("cwd is empty; name the workspace's folder");
  const stated: Policy = values.policy === undefined
    ? {}
    : await loadPolicy(values.policy, from).catch((error) => {
      throw new SandboxRefused(messageOf(error));
    });
  return {
    cwd: remote ? values.cwd ?? from : resolve(from, values.cwd ?? "."),
    policy: {
      ...withAllowed(stated, allowed),
      ...drives.length > 0 && { drives: [...stated.drives ?? [], ...drives] },
      ...values.record && { record: true },
      // The flag and the policy each set a minimum class, so the higher one holds.
      ...wanted && wanted > (stated.class ?? "") && { class: wanted },
      ...accepted.length > 0 && { accept: [...new Set([...stated.accept ?? [], ...accepted])] },
    },
    ...values.substrate !== undefined && { substrate: values.substrate },
    ...remote && { remote },
  };
}
