/** The only way out of a sandbox, as substrates see it. toolsrv supplies the proxy. */
import type { Endpoint } from "../../lib/policy/host_patterns.ts";

/** A byte stream whose halves end apart. A `Deno.TcpConn` is one. */
export interface Connection {
  read(buffer: Uint8Array): Promise<number | null>;
  write(data: Uint8Array): Promise<number>;
  closeWrite(): Promise<void>;
  /** May throw when it is closed already. */
  close(): void;
}

export interface EgressOptions {
  /** Entries as `parseHostPattern` reads them. One that it cannot read allows nothing. */
  readonly allow: readonly string[];
  /** Names the sandbox in the log of decisions. */
  readonly workspace: string;
  /** The operator's own `HTTPS_PROXY`, `NO_PROXY` and the like, for a proxy further out. */
  readonly proxyVariables: Readonly<Record<string, string>>;
}

export interface EgressDenial extends Endpoint {
  /** Set when the name is allowed, but led to this loopback or private address. */
  readonly address?: string;
}

/** One sandbox's share of the proxy. */
export interface Egress {
  /** Speaks CONNECT, plain HTTP or SOCKS5 with a tool, and closes the connection. Never throws. */
  serve(client: Connection): Promise<void>;
  /** Takes effect for the next request. */
  allow(pattern: string): void;
  /** What was refused since the last call, each once, and a bounded number. */
  takeDenials(): EgressDenial[];
  /** Ends every connection. */
  close(): void;
}

export type EgressProxy = (options: EgressOptions) => Egress;
