import { readDeps } from "../../lib/sandbox/contract/deps.ts";
import { openSandboxes, type Sandboxes } from "../../lib/sandbox/sandboxes.ts";
import { egressProxy } from "../egress/proxy.ts";

/** This host's sandboxes, as its operator has set them up. */
export function hostSandboxes(): Sandboxes {
  return openSandboxes(readDeps(egressProxy));
}

/** Runs `action`, then kills whatever sandboxes it left. */
export async function onThisHost<T>(action: (sandboxes: Sandboxes) => Promise<T>): Promise<T> {
  const sandboxes = hostSandboxes();
  try {
    return await action(sandboxes);
  } finally {
    await sandboxes.close();
  }
}
