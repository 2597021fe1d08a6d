import { ChildLink } from "./links/child/child_link.ts";
import { linkedToolHost } from "./linked_host.ts";
import type { ToolHost } from "./tool_host.ts";

export function ownValues(names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => {
    const value = Deno.env.get(name);
    return value === undefined ? [] : [[name, value]];
  }));
}

/** A toolsrv on this machine, started at the first call as a child, and again if it dies. */
export function localToolHost(): ToolHost {
  const host = linkedToolHost(new ChildLink());
  return {
    ...host,
    workspace: (key, request, context) =>
      host.workspace(key, request, () => {
        // The child has none of this process's secrets, so it cannot fill these in itself.
        const { env, privatePaths } = context();
        return { env: { ...ownValues(request.policy.env?.pass ?? []), ...env }, privatePaths };
      }),
  };
}
