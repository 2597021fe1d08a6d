/** One sandbox's allowlist, denials and connections. The protocols load at the first connection. */
import { attempt } from "../../lib/base/errors.ts";
import type { Socket } from "../../lib/base/sockets.ts";
import { matches, parseHostPattern } from "../../lib/policy/host_patterns.ts";
import type { EgressDenial, EgressProxy } from "./egress.ts";
import type { ProxyDeps, SandboxRules } from "./proxy_types.ts";

const MAX_DENIALS = 32;
const MAX_CONNECTIONS = 4096;

/** `deps` replaces the real resolver, dialer, log or timeout, for tests. */
export function createEgressProxy(deps: Partial<ProxyDeps> = {}): EgressProxy {
  return ({ allow, workspace, proxyVariables }) => {
    const patterns = allow.flatMap((entry) => parseHostPattern(entry) ?? []);
    const denials = new Map<string, EgressDenial>();
    const ends = new Set<() => void>();
    let closed = false;
    const rules: SandboxRules = {
      workspace,
      proxyVariables,
      allows: (endpoint) => patterns.some((pattern) => matches(pattern, endpoint)),
      noteDenial(denial) {
        if (denials.size < MAX_DENIALS) denials.set(`${denial.host} ${denial.port}`, denial);
      },
    };

    async function serve(client: Socket): Promise<void> {
      const ended = new AbortController();
      const end = () => {
        attempt(() => client.close());
        ended.abort();
      };
      if (closed || ends.size >= MAX_CONNECTIONS) return end();
      ends.add(end);
      await import("./serve.ts")
        .then(({ serveClient }) => serveClient(client, rules, deps, ended.signal))
        .catch(() => {});
      ends.delete(end);
      end();
    }

    return {
      serve,
      allow(entry) {
        const pattern = parseHostPattern(entry);
        if (pattern) patterns.push(pattern);
      },
      takeDenials() {
        const taken = [...denials.values()];
        denials.clear();
        return taken;
      },
      close() {
        closed = true;
        for (const end of ends) end();
      },
    };
  };
}

export const egressProxy: EgressProxy = createEgressProxy();
