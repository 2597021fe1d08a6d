import { ignore } from "../9p/errors.ts";
import type { TargetFacts } from "../sandbox/contract/sandbox.ts";
import { Caller } from "./caller.ts";
import type { Link } from "./links/link.ts";
import { type Reconnection, Redialer } from "./reconnector.ts";
import { remoteWorkspace } from "./sandbox_calls.ts";
import type { ToolHost } from "./tool_host.ts";

export interface Advertiser {
  /** The host's last word on itself and on what it enforces. Does no I/O. */
  advertised(): TargetFacts | undefined;
}

export interface LinkedHost extends ToolHost, Advertiser {
  /** `trouble` is why the host is out of reach, if it was when last needed. Does no I/O. */
  linkState(): { connected: boolean; trouble?: string };
}

/** The toolsrv that `link` reaches. With `remote`, calls wait for a link that has dropped. */
export function linkedToolHost(link: Link, remote?: Reconnection): LinkedHost {
  const dialer = new Redialer(link, remote);
  const caller = new Caller(dialer);
  let lastWord: TargetFacts | undefined;
  const facts: ToolHost["facts"] = async (signal) =>
    lastWord = (await caller.call("facts", {}, { signal })).result;
  dialer.onConnect = () => void facts().catch(ignore);
  return {
    facts,
    advertised: () => lastWord,
    linkState: () => ({ connected: dialer.live !== undefined, trouble: dialer.trouble }),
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
