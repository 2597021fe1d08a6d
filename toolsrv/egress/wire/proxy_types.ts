import type { Socket } from "../../../lib/base/sockets.ts";
import { formatHostPort, type HostPort, patternFor } from "../../../lib/policy/host_patterns.ts";
import type { Denial } from "../../../lib/protocol/reports.ts";

export type Protocol = "connect" | "http" | "socks5" | "direct";

export interface EgressDenial extends HostPort {
  /** Set when the name is allowed, but resolved to this loopback or private address. */
  readonly address?: string;
  /** Set when only the name was asked for, so that the port is not known. */
  readonly isLookup?: true;
}

/** What the protocol handlers need from the sandbox that they serve. */
export interface SandboxRules {
  /** Names the sandbox in the log of decisions. */
  readonly workspace: string;
  /** The operator's own `HTTPS_PROXY`, `NO_PROXY` and the like, which select an upstream proxy. */
  readonly proxyVariables: Readonly<Record<string, string>>;
  allows(endpoint: HostPort): boolean;
  /** Notes a refusal, and waits while the user is asked about it. True if that lifted it. */
  refuse(denial: EgressDenial): Promise<boolean>;
}

/** A log entry. No field can hold a path, a header or a credential. */
export interface Decision extends HostPort {
  readonly workspace: string;
  readonly protocol: Protocol;
  /** `failed` means allowed, but unreachable. */
  readonly decision: "allowed" | "denied" | "failed";
  /** The address that was dialled, or that was refused as private. */
  readonly address?: string;
  /** The upstream proxy, as HOST:PORT. */
  readonly via?: string;
}

/** The proxy's I/O, which tests replace. */
export interface ProxyDeps {
  resolve(name: string): Promise<string[]>;
  dial(to: HostPort, options: { signal: AbortSignal; tls?: boolean }): Promise<Socket>;
  log(decision: Decision): void;
  /** The timeout for a client to send its target, and again for the proxy to connect to it. */
  readonly handshakeMs: number;
}

/** Fails a request with this HTTP status, or the nearest SOCKS code. The tool sees the message. */
export class ProxyError extends Error {
  constructor(readonly status: 400 | 403 | 431 | 502, message: string) {
    super(message);
  }
}

export function describeDenial(
  { address, isLookup, ...endpoint }: EgressDenial,
): Denial & { allow: string } {
  const allow = patternFor({ ...endpoint, host: address ?? endpoint.host });
  const cause = address === undefined
    ? "it is not on the allowlist"
    : `it leads to the private address ${address}`;
  const target = isLookup ? endpoint.host : formatHostPort(endpoint);
  const ports = isLookup ? `, and --allow ${allow}:PORT a port other than 80 and 443` : "";
  return {
    allow,
    message: `the sandbox refused ${target}: ${cause}. --allow ${allow} permits it${ports}`,
  };
}
