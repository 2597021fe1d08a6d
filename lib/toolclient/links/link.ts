import { UserError } from "../../base/errors.ts";
import type { ByteStream } from "../../base/streams.ts";

/** The host cannot be reached now, but a retry may succeed. */
export class HostUnreachable extends UserError {}

export interface LinkStream {
  readonly stream: ByteStream;
  /** The toolsrv's token. Absent when a bridge on its host authenticates for the client. */
  readonly token?: string;
  /** The heartbeat interval, for a link that can fail without closing. */
  readonly heartbeatMs?: number;
}

/** A transport that connects to a toolsrv. It knows nothing of the protocol. */
export interface Link {
  /**
   * Opens a connection, starting a toolsrv if needed. Called again after each drop, and never
   * concurrently. Throws `HostUnreachable` if a retry may work, and any other error if not.
   */
  connect(): Promise<LinkStream>;
  close(): Promise<void>;
}
