import type { Connection, EgressDenial, EgressOptions } from "./egress.ts";
import type { Endpoint } from "../../lib/policy/host_patterns.ts";

export type Protocol = "connect" | "http" | "socks5";

/** What the protocols know of the sandbox that they serve. */
export interface Share extends Omit<EgressOptions, "allow"> {
  allows(endpoint: Endpoint): boolean;
  noteDenial(denial: EgressDenial): void;
}

/** It has no field that could hold a path, a header or a credential. */
export interface Decision extends Endpoint {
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
export interface Outside {
  resolve(name: string): Promise<string[]>;
  dial(to: Endpoint, options: { signal: AbortSignal; tls?: boolean }): Promise<Connection>;
  log(decision: Decision): void;
  /** For a client to say where it wants to go, and again for the proxy to get there. */
  readonly handshakeMs: number;
}

/** Ends a request with this HTTP status, or SOCKS's nearest. The tool reads the message. */
export class Refusal extends Error {
  constructor(readonly status: 400 | 403 | 431 | 502, message: string) {
    super(message);
  }
}
