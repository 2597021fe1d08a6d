import { isAbsolute } from "node:path";
import { readEnvFile } from "../host/files/env_file.ts";
import { CLASSES, type ConfinementClass, SandboxRefused } from "../policy/controls.ts";
import { classOf, LABELS } from "../policy/labels.ts";
import type { SandboxDeps } from "./contract/deps.ts";
import { probeHost } from "./host_facts.ts";

const DEFAULT_PROBE_IMAGE = "docker.io/library/debian:12.11-slim";

type Variables = (name: string) => string | undefined;

function parsePins(text: string): SandboxDeps["pins"] {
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

/** Reads the operator's settings from the environment, or else the config folder's `env` file. */
export function readDeps(
  openNetwork: SandboxDeps["openNetwork"],
  variables: Variables = ownVariables(),
): SandboxDeps {
  return {
    host: probeHost(),
    openNetwork,
    pins: parsePins(variables("OLLIE_CONFINEMENT_MAP") ?? ""),
    probeImage: variables("OLLIE_PROBE_IMAGE") ?? DEFAULT_PROBE_IMAGE,
    driveRoots: parseRoots(variables("OLLIE_DRIVE_ROOTS") ?? ""),
    artifacts: variables("OLLIE_ARTIFACTS"),
    record: parseSwitch("OLLIE_RECORD", variables),
    acknowledgesNetworkPolicy: parseSwitch("OLLIE_ACK_NETWORK_POLICY", variables) ?? false,
  };
}
