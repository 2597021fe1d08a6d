import { ignore } from "../base/errors.ts";
import type { HostReport } from "../protocol/reports.ts";
import { Caller } from "./caller.ts";
import type { Link } from "./links/link.ts";
import { type ReconnectOptions, Reconnector } from "./reconnector.ts";
import { sandboxClient } from "./sandbox_calls.ts";
import type { ToolHost } from "./tool_host.ts";

export interface Advertiser {
  /** The host's most recent report of what it enforces. Does no I/O. */
  advertised(): HostReport | undefined;
}

export interface LinkedHost extends ToolHost, Advertiser {
  /** `trouble` says why the host was unreachable when last needed, if it was. Does no I/O. */
  linkState(): { connected: boolean; trouble?: string };
}

/** The toolsrv that `link` reaches. With `remote`, calls wait for a link that has dropped. */
export function linkedToolHost(link: Link, remote?: ReconnectOptions): LinkedHost {
  const reconnector = new Reconnector(link, remote);
  const caller = new Caller(reconnector);
  let lastReport: HostReport | undefined;
  const facts: ToolHost["facts"] = async (signal) =>
    lastReport = (await caller.call("facts", {}, { signal })).result;
  reconnector.onConnect = () => void facts().catch(ignore);
  return {
    facts,
    advertised: () => lastReport,
    linkState: () => ({ connected: reconnector.live !== undefined, trouble: reconnector.trouble }),
    async checkFolder(path) {
      await caller.call("checkFolder", { path });
    },
    async why(request, question) {
      const sandbox = { request, context: { env: {}, privatePaths: [] } };
      return (await caller.call("why", { sandbox, question })).result;
    },
    sandbox: (key, request, context) => sandboxClient(caller, key, request, context),
    close: () => caller.close(),
  };
}
