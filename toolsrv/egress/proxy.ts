import { attempt, ignore } from "../../lib/base/errors.ts";
import type { Socket } from "../../lib/base/sockets.ts";
import { matches, parseHostPattern } from "../../lib/policy/host_patterns.ts";
import type { EgressDenial, ProxyDeps, SandboxRules } from "./proxy_types.ts";

const MAX_DENIALS = 32;
const MAX_CONNECTIONS = 4096;

interface EgressOptions extends Pick<SandboxRules, "workspace" | "proxyVariables"> {
  /** Entries in the syntax of `parseHostPattern`. A malformed one allows nothing. */
  readonly allow: readonly string[];
}

/** One sandbox's allowlist, denials and connections. The protocols load at the first connection. */
export type Egress = ReturnType<typeof openEgress>;

/** `deps` replaces the real resolver, dialer, log or timeout, for tests. */
export function openEgress(options: EgressOptions, deps: Partial<ProxyDeps> = {}) {
  const patterns = options.allow.flatMap((entry) => parseHostPattern(entry) ?? []);
  const denials = new Map<string, EgressDenial>();
  const ends = new Set<() => void>();
  let closed = false;
  const rules: SandboxRules = {
    ...options,
    allows: (endpoint) => patterns.some((pattern) => matches(pattern, endpoint)),
    noteDenial(denial) {
      if (denials.size < MAX_DENIALS) denials.set(`${denial.host} ${denial.port}`, denial);
    },
  };

  return {
    /** Speaks CONNECT, plain HTTP or SOCKS5 with a tool, and closes the connection. Never throws. */
    async serve(client: Socket): Promise<void> {
      const ended = new AbortController();
      const end = () => {
        attempt(() => client.close());
        ended.abort();
      };
      if (closed || ends.size >= MAX_CONNECTIONS) return end();
      ends.add(end);
      await import("./serve.ts")
        .then(({ serveClient }) => serveClient(client, rules, deps, ended.signal))
        .catch(ignore);
      ends.delete(end);
      end();
    },
    /** Adds to the allowlist, from the next request on. */
    allow(entry: string): void {
      const pattern = parseHostPattern(entry);
      if (pattern) patterns.push(pattern);
    },
    /** The denials since the last call, deduplicated and limited in number. */
    takeDenials(): EgressDenial[] {
      const taken = [...denials.values()];
      denials.clear();
      return taken;
    },
    /** Ends every connection. */
    close(): void {
      closed = true;
      for (const end of ends) end();
    },
  };
}
