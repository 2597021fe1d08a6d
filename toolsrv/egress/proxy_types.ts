import type { Socket } from "../../lib/base/sockets.ts";
import type { HostPort } from "../../lib/policy/host_patterns.ts";
import type { EgressDenial, EgressOptions } from "./egress.ts";

export type Protocol = "connect" | "http" | "socks5";

/** What the protocols know of the sandbox that they serve. */
export interface SandboxRules extends Omit<EgressOptions, "allow"> {
  allows(endpoint: HostPort): boolean;
  noteDenial(denial: EgressDenial): void;
}

/** It has no field that could hold a path, a header or a credential. */
export interface Decision extends HostPort {
  readonly workspace: string;
  readonly protocol: Protocol;
  /** `failed` was allowed, but could not be reached. */
  readonly decision: "allowed" | "denied" | "failed";
  /** The address that was dialled, or that was refused as private. */
  readonly address?: string;
  /** The upstream proxy, as HOST:PORT. */
  readonly via?: string;
}

/** All that the proxy does to the world. */
export interface ProxyDeps {
  resolve(name: string): Promise<string[]>;
  dial(to: HostPort, options: { signal: AbortSignal; tls?: boolean }): Promise<Socket>;
  log(decision: Decision): void;
  /** For a client to say where it wants to go, and again for the proxy to get there. */
  readonly handshakeMs: number;
}

/** Ends a request with this HTTP status, or SOCKS's nearest. The tool reads the message. */
export class ProxyError extends Error {
  constructor(readonly status: 400 | 403 | 431 | 502, message: string) {
    super(message);
  }
}
