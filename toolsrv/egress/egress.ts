/** The interface between a sandbox's network and the proxy. */
import type { Socket } from "../../lib/base/sockets.ts";
import { formatHostPort, type HostPort, patternFor } from "../../lib/policy/host_patterns.ts";
import type { Denial } from "../../lib/protocol/reports.ts";

export interface EgressOptions {
  /** Entries in the syntax of `parseHostPattern`. A malformed one allows nothing. */
  readonly allow: readonly string[];
  /** Names the sandbox in the log of decisions. */
  readonly workspace: string;
  /** The operator's own `HTTPS_PROXY`, `NO_PROXY` and the like, which select an upstream proxy. */
  readonly proxyVariables: Readonly<Record<string, string>>;
}

export interface EgressDenial extends HostPort {
  /** Set when the name is allowed, but resolved to this loopback or private address. */
  readonly address?: string;
}

/** The proxy for one sandbox. */
export interface Egress {
  /** Speaks CONNECT, plain HTTP or SOCKS5 with a tool, and closes the connection. Never throws. */
  serve(client: Socket): Promise<void>;
  /** Adds to the allowlist, from the next request on. */
  allow(pattern: string): void;
  /** The denials since the last call, deduplicated and limited in number. */
  takeDenials(): EgressDenial[];
  /** Ends every connection. */
  close(): void;
}

export type EgressProxy = (options: EgressOptions) => Egress;

export function describeDenial({ address, ...endpoint }: EgressDenial): Denial {
  const allow = patternFor({ ...endpoint, host: address ?? endpoint.host });
  const cause = address === undefined
    ? "it is not on the allowlist"
    : `it leads to the private address ${address}`;
  const target = formatHostPort(endpoint);
  return { allow, message: `the sandbox refused ${target}: ${cause}. --allow ${allow} permits it` };
}
