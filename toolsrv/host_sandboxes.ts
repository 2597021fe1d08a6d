import { readDeps } from "../lib/sandbox/deps.ts";
import { openSandboxes, type Sandboxes } from "../lib/sandbox/sandboxes.ts";
import { egressProxy } from "./egress/proxy.ts";

/** This host's sandboxes, as its operator has set them up. */
export function hostSandboxes(): Promise<Sandboxes> {
  return openSandboxes(readDeps(egressProxy));
}
