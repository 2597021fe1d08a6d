import type { ByteStream } from "../9p/stream.ts";

/** How a connection to a toolsrv is got. It knows nothing of what is said over it. */
export interface Link {
  /**
   * A new connection, and the token of the toolsrv at its far end. Called again whenever one has
   * dropped, and never twice at once. It starts a toolsrv when it must, and throws when it gives up.
   */
  connect(): Promise<{ stream: ByteStream; token: string }>;
  close(): Promise<void>;
}
