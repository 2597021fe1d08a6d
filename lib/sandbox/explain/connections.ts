/** Explains whether a sandbox's policy allows a connection. Pure: it does no DNS lookup. */
import { UsageError } from "../../base/errors.ts";
import {
  formatHostPort,
  type HostPort,
  isAddress,
  matches,
  parseAuthority,
  parseHostPattern,
  patternFor,
} from "../../policy/host_patterns.ts";
import { allowlistOf, reachablePorts } from "../../policy/network.ts";
import type { Explanation } from "../../protocol/reports.ts";
import { type Confinement, hasOwnLoopback } from "./explanation.ts";

const LOOPBACK = ["localhost", "127.0.0.1", "::1"];
const SCHEME_PORTS: Record<string, number> = { "http:": 80, "ws:": 80, "ssh:": 22, "git:": 9418 };

function endpointOf(target: string): HostPort {
  const url = target.includes("://") ? URL.parse(target) : undefined;
  const parsed = parseAuthority(url?.host ?? target);
  if (!parsed) throw new UsageError(`${JSON.stringify(target)} is not HOST, HOST:PORT or a URL`);
  return { host: parsed.host, port: parsed.port ?? SCHEME_PORTS[url?.protocol ?? ""] ?? 443 };
}

export function explainConnection(sandbox: Confinement, named: string): Explanation {
  const { spec: { policy }, controls: { network } } = sandbox;
  const ownLoopback = hasOwnLoopback(sandbox);
  const endpoint = endpointOf(named);
  const { host, port } = endpoint;
  const target = formatHostPort(endpoint);
  const allow = (reason: string): Explanation => (
    { action: "connect", target, allowed: true, reason }
  );
  const deny = (reason: string, change: string): Explanation => ({
    ...allow(network.level === "enforced" ? reason : `${reason}. But ${network.reason}`),
    allowed: false,
    change: ownLoopback || policy.accept?.includes("network")
      ? change
      : `${change}, with --accept network`,
  });

  if (policy.network === "open") return allow("the policy's network is open");
  if (LOOPBACK.includes(host)) {
    const open = [...reachablePorts(policy), ...ownLoopback ? [] : policy.ports?.publish ?? []];
    if (open.includes(port)) return allow(`the policy opens port ${port} of the host's loopback`);
    const reason = ownLoopback
      ? "on the loopback, tools reach only their own servers"
      : "the host's loopback is closed";
    return deny(reason, `pass --allow localhost:${port}`);
  }
  const entry = allowlistOf(policy).find((text) => {
    const pattern = parseHostPattern(text);
    return pattern && matches(pattern, endpoint);
  });
  if (!entry) return deny("it is not on the allowlist", `pass --allow ${patternFor(endpoint)}`);
  const proviso = isAddress(host) ? "" : ", unless the name leads to a private address";
  return allow(`${entry} is on the allowlist, so the proxy lets it through${proviso}`);
}
