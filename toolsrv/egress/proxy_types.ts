import type { Socket } from "../../lib/base/sockets.ts";
import type { HostPort } from "../../lib/policy/host_patterns.ts";
import type { EgressDenial, EgressOptions } from "./egress.ts";

export type Protocol = "connect" | "http" | "socks5";

/** What the protocol handlers need from the sandbox that they serve. */
export interface SandboxRules extends Omit<EgressOptions, "allow"> {
  allows(endpoint: HostPort): boolean;
  noteDenial(denial: EgressDenial): void;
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
