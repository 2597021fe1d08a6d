import type { Socket } from "../../base/sockets.ts";
import type { Denial, SandboxReport } from "../../protocol/reports.ts";

/** The loopback of a sandbox that has a network of its own, as its guest relays it. */
export interface GuestPorts {
  listen(port: number, serve: (client: Socket) => void): Promise<void>;
  /** A refused connection reads as an early end. */
  dial(port: number): Socket;
}

/** One sandbox's only way out: its proxy and its forwarded ports. `toolsrv/egress` provides it. */
export interface SandboxNetwork {
  readonly summary: SandboxReport["network"];
  /** The variables that send tools to the proxy. Empty until one of the `serve` methods has run. */
  readonly env: Record<string, string>;
  /** For a sandbox that shares the host's loopback. Returns the proxy's port. */
  serveOnHost(): number;
  /** For a sandbox with a network of its own, whose guest relays each connection. */
  serveInside(guest: GuestPorts): Promise<void>;
  /** Adds to the allowlist at once. Throws `SandboxRefused` where there is no proxy. */
  allow(pattern: string): Promise<void>;
  /** Connects to a server that a tool runs on a published port. */
  dial(port: number): Promise<Socket>;
  /** The connections that were refused since the last call. */
  takeDenials(): Denial[];
  close(): void;
}
