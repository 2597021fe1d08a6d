import { readDeps } from "../../lib/sandbox/read_deps.ts";
import { openSandboxes, type Sandboxes } from "../../lib/sandbox/sandboxes.ts";
import { openNetwork } from "../egress/sandbox_network.ts";
import { withGuards } from "../workspace/guards/guards.ts";
import { holdHome } from "../workspace/storage/homes.ts";

/** This host's sandboxes, as its operator has set them up. */
export function hostSandboxes(): Sandboxes {
  const sandboxes = withGuards(openSandboxes(readDeps(openNetwork)));
  return {
    ...sandboxes,
    async start(request, context) {
      const sandbox = await sandboxes.start(request, context);
      const hold = holdHome(sandbox.spec);
      Promise.allSettled([sandbox.ended]).then(() => hold?.[Symbol.dispose]());
      return sandbox;
    },
  };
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
