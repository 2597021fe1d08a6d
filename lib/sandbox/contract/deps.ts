import { isAbsolute } from "node:path";
import { readEnvFile } from "../../host/files/env_file.ts";
import { type HostFacts, probeHost } from "../../host/facts.ts";
import { CLASSES, type ConfinementClass, SandboxRefused } from "../../policy/controls.ts";
import type { EgressProxy } from "../../../toolsrv/egress/egress.ts";
import { classOf, LABELS } from "../../policy/labels.ts";

/** What the tool host's operator has set. Parsed once, and handed to every substrate. */
export interface Deps {
  readonly host: HostFacts;
  readonly egress: EgressProxy;
  /** The label that must serve a class. One that cannot is an error, never a fallback. */
  readonly pins: Readonly<Partial<Record<ConfinementClass, string>>>;
  /** The image in which OCI runtimes are tried, and that runs a policy which names none. */
  readonly probeImage: string;
  /** With none, every drive is refused. */
  readonly driveRoots: readonly string[];
  /** Whether to record a sandbox whose policy does not say. */
  readonly record: boolean | undefined;
  /** The folder of the toolsrv files that go to other hosts, if one is named. */
  readonly artifacts?: string;
  /** The operator accepts a failed network canary. */
  readonly acknowledgesNetworkPolicy: boolean;
}

const DEFAULT_PROBE_IMAGE = "docker.io/library/debian:12.11-slim";

type Variables = (name: string) => string | undefined;

function parsePins(text: string): Deps["pins"] {
  const pins: Partial<Record<ConfinementClass, string>> = {};
  for (const entry of text.split(",").map((each) => each.trim()).filter(Boolean)) {
    const [, name, label] = /^(\w+)\s*=\s*([\w/-]+)$/.exec(entry) ?? [];
    const pinned = CLASSES.find((each) => each === name);
    if (!pinned || pinned === "CC0" || pins[pinned]) {
      throw new SandboxRefused(
        `OLLIE_CONFINEMENT_MAP cannot hold ${JSON.stringify(entry)}; ` +
          "give each of CC1 to CC3 at most once, as CC1=linux/landlock,CC2=oci/runsc",
      );
    }
    if (classOf(label!) !== pinned) {
      const fitting = LABELS.filter((each) => classOf(each) === pinned).join(", ");
      throw new SandboxRefused(
        `OLLIE_CONFINEMENT_MAP pins ${pinned} to ${label}; use one of ${fitting}`,
      );
    }
    pins[pinned] = label;
  }
  return pins;
}

function parseSwitch(name: string, variables: Variables): boolean | undefined {
  const value = variables(name)?.trim().toLowerCase();
  if (!value) return undefined;
  if (["1", "true", "yes", "on"].includes(value)) return true;
  if (["0", "false", "no", "off"].includes(value)) return false;
  throw new SandboxRefused(`${name} is ${JSON.stringify(value)}; set it to 1 or 0`);
}

function parseRoots(text: string): string[] {
  const roots = text.split(/[:,]/).map((root) => root.trim()).filter(Boolean);
  const relative = roots.find((root) => !isAbsolute(root));
  if (relative === undefined) return roots;
  throw new SandboxRefused(`OLLIE_DRIVE_ROOTS holds ${relative}; list absolute paths, split by :`);
}

function ownVariables(): Variables {
  const file = readEnvFile();
  return (name) => Deno.env.get(name) || file[name];
}

/** From the environment, else from the config folder's `env` file. */
export function readDeps(egress: EgressProxy, variables: Variables = ownVariables()): Deps {
  return {
    host: probeHost(),
    egress,
    pins: parsePins(variables("OLLIE_CONFINEMENT_MAP") ?? ""),
    probeImage: variables("OLLIE_PROBE_IMAGE") ?? DEFAULT_PROBE_IMAGE,
    driveRoots: parseRoots(variables("OLLIE_DRIVE_ROOTS") ?? ""),
    artifacts: variables("OLLIE_ARTIFACTS"),
    record: parseSwitch("OLLIE_RECORD", variables),
    acknowledgesNetworkPolicy: parseSwitch("OLLIE_ACK_NETWORK_POLICY", variables) ?? false,
  };
}
