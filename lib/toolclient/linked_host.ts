import { Caller } from "./caller.ts";
import type { Link } from "./link.ts";
import { remoteWorkspace } from "./remote_workspace.ts";
import type { ToolHost } from "./tool_host.ts";

/** The toolsrv that `link` reaches. */
export function linkedToolHost(link: Link): ToolHost {
  const caller = new Caller(link);
  return {
    facts: async (signal) => (await caller.call("facts", {}, { signal })).result,
    async checkFolder(path) {
      await caller.call("checkFolder", { path });
    },
    async why(request, question) {
      const sandbox = { request, context: { env: {}, privatePaths: [] } };
      return (await caller.call("why", { sandbox, question })).result;
    },
    workspace: (key, request, context) => remoteWorkspace(caller, key, request, context),
    close: () => caller.close(),
  };
}
