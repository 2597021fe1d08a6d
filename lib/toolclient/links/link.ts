import { UserError } from "../../base/errors.ts";
import type { ByteStream } from "../../base/streams.ts";

/** The host cannot be reached now, for a reason that may pass. */
export class HostUnreachable extends UserError {}

export interface LinkStream {
  readonly stream: ByteStream;
  /** The far toolsrv's token. Absent when a bridge on its host does the proving. */
  readonly token?: string;
  /** How often to show a sign of life and expect one, on a link that can die in silence. */
  readonly heartbeatMs?: number;
}

/** How a connection to a toolsrv is got. It knows nothing of what is said over it. */
export interface Link {
  /**
   * A new connection. Called again whenever one has dropped, and never twice at once. It starts a
   * toolsrv when it must, and throws when it gives up: `HostUnreachable` if another try may work.
   */
  connect(): Promise<LinkStream>;
  close(): Promise<void>;
}
