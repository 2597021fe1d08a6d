import { attempt, ignore } from "../../lib/base/errors.ts";
import type { Socket } from "../../lib/base/sockets.ts";
import type { Asker } from "../../lib/sandbox/contract/network.ts";
import {
  formatHostPort,
  holdsCredentials,
  type HostPort,
  matches,
  parseHostPattern,
} from "../../lib/policy/host_patterns.ts";
import type { Interceptor } from "./wire/interceptor.ts";
import {
  describeDenial,
  type EgressDenial,
  type ProxyDeps,
  type SandboxRules,
} from "./wire/proxy_types.ts";

const MAX_DENIALS = 32;
const MAX_CONNECTIONS = 4096;

interface EgressOptions extends Pick<SandboxRules, "workspace" | "proxyVariables"> {
  /** Entries in the syntax of `parseHostPattern`. A malformed one allows nothing. */
  readonly allow: readonly string[];
  /** When true, every host is allowed, and the proxy is there only for its interceptor. */
  readonly isOpen?: boolean;
  readonly asker?: Asker;
  interceptor?(): Interceptor | undefined;
}

/** One sandbox's allowlist, denials and connections. The protocols load at the first connection. */
export type Egress = ReturnType<typeof openEgress>;

/** `deps` replaces the real resolver, dialer, log or timeout, for tests. */
export function openEgress(options: EgressOptions, deps: Partial<ProxyDeps> = {}) {
  const patterns = options.allow.flatMap((entry) => parseHostPattern(entry) ?? []);
  const denials = new Map<string, EgressDenial>();
  const ends = new Set<() => void>();
  let closed = false;
  const allows = (endpoint: HostPort): boolean =>
    options.isOpen || patterns.some((pattern) => matches(pattern, endpoint));
  function note(denial: EgressDenial): void {
    if (denials.size < MAX_DENIALS) denials.set(`${denial.host} ${denial.port}`, denial);
  }
  const rules: SandboxRules = {
    ...options,
    allows,
    async refuse(denial) {
      // Noted at once, since the tool may give up before the user answers.
      note(denial);
      const { host, port, address = host } = denial;
      if (!options.asker || holdsCredentials(address)) return false;
      const reason = address === host
        ? `a tool is connecting to ${formatHostPort(denial)}`
        : `${host} is allowed, and leads to this private address`;
      await options.asker.ask(describeDenial(denial).allow, reason);
      if (!allows({ host: address, port })) return false;
      denials.delete(`${host} ${port}`);
      return true;
    },
  };

  return {
    allows,
    /** The ports on which `host` is allowed. */
    portsOf: (host: string): number[] =>
      patterns.flatMap((pattern) =>
        pattern.ports.filter((port) => matches(pattern, { host, port }))
      ),
    mayAsk: (): boolean => options.asker?.isListening() ?? false,
    refuseLookup: (host: string): void => note({ host, port: 443, isLookup: true }),
    /** Serves a tool as `serveClient` does, and closes the connection. Never throws. */
    async serve(client: Socket, direct?: HostPort): Promise<void> {
      const ended = new AbortController();
      const end = () => {
        attempt(() => client.close());
        ended.abort();
      };
      if (closed || ends.size >= MAX_CONNECTIONS) return end();
      ends.add(end);
      await import("./serve.ts")
        .then(({ serveClient }) =>
          serveClient(client, rules, deps, ended.signal, {
            direct,
            interceptor: options.interceptor?.(),
          })
        )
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
