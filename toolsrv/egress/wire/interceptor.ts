import type { HostPort } from "../../../lib/policy/host_patterns.ts";
import type { BufferedSocket } from "./buffered_socket.ts";
import type { Head } from "./http_message.ts";

/** A tool's connection, and the one that the proxy has dialled for it. */
export interface Tunnel {
  readonly client: BufferedSocket;
  readonly server: BufferedSocket;
  readonly target: HostPort;
  /** True if the allowlist covers the address, so that bytes which are not TLS may pass. */
  readonly mayPass: boolean;
}

/** The part of the proxy that holds credentials, and reads the requests to their hosts. */
export interface Interceptor {
  claims(target: HostPort): boolean;
  /** Whether the operator named this very host, whose certificate then vouches for any address. */
  names(target: HostPort): boolean;
  /** Serves a tunnel to a target that it claims. */
  relay(tunnel: Tunnel): Promise<void>;
  /** Throws `ProxyError` if a request without TLS holds a stand-in. */
  checkPlain(head: Head, target: HostPort): void;
  /** Serves lib/sandbox/git_helper, whose request is `json`. */
  serveGit(client: BufferedSocket, json: string, ended: AbortSignal): Promise<void>;
}

/** Where the interceptor's messages go. */
export interface Reporter {
  deny(denial: { message: string; push?: string }): void;
  /** For a likely cause, which is shown only if the command then fails. */
  suspect(message: string): void;
}
