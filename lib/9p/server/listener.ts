import { setTimeout as delay } from "node:timers/promises";
import { ignore, messageOf } from "../../base/errors.ts";
import {
  type Address,
  AddressError,
  AddressInUse,
  checkSocketPath,
  dial,
  formatAddress,
  isNobodyListening,
} from "../address.ts";
import type { DirectoryNode } from "../node.ts";
import { checkAuth, serve, type ServedConnection, type ServeOptions } from "./server.ts";

const ACCEPT_RETRY_MS = 100;
const TCP_LIMITS = { connections: 256, attachMs: 10_000 };

export interface ListenOptions extends ServeOptions {
  /** Called with the number of open connections each time it changes. */
  onConnections?(count: number): void;
  /** Anyone may reach a TCP port, so its connections are limited, and must attach in time. */
  tcpLimits?: typeof TCP_LIMITS;
}

export interface Server {
  /** Has the assigned port, if port 0 was requested. */
  readonly address: Address;
  /** Stops listening, removes the socket, and closes each connection gracefully. */
  close(): Promise<void>;
}

/** Listens at `address`, replacing a stale socket file. A new socket has mode 0600. */
export async function listen(address: Address): Promise<Deno.Listener> {
  const where = formatAddress(address);
  try {
    if (address.transport === "tcp") return Deno.listen(address);
    checkSocketPath(address.path);
    await removeDeadSocket(address);
    // A chmod alone would leave a moment in which another user could connect. The umask is
    // process-wide, so it leaves the owner's bits: another thread may be creating a folder.
    const mask = Deno.umask(0o077);
    try {
      const listener = Deno.listen(address);
      Deno.chmodSync(address.path, 0o600);
      return listener;
    } finally {
      Deno.umask(mask);
    }
  } catch (cause) {
    if (cause instanceof AddressError) throw cause;
    if (cause instanceof Deno.errors.AddrInUse) {
      throw new AddressInUse(
        `a server already answers at ${where}; stop it or use another address`,
      );
    }
    throw new AddressError(`cannot listen on ${where}: ${messageOf(cause)}`, { cause });
  }
}

async function removeDeadSocket(address: Address & { transport: "unix" }): Promise<void> {
  const found = await Deno.lstat(address.path).catch(ignore);
  if (!found) return;
  if (!found.isSocket) {
    throw new AddressError(
      `${address.path} exists and is not a socket; move it or use another path`,
    );
  }
  try {
    (await dial(address)).close();
  } catch (error) {
    if (!isNobodyListening(error)) throw error;
    return await Deno.remove(address.path).catch(ignore);
  }
  throw new Deno.errors.AddrInUse();
}

/** Serves a tree to every connection of `listener`, and takes ownership of the listener. */
export function serveListener(
  listener: Deno.Listener,
  root: DirectoryNode,
  options: ListenOptions = {},
): Server {
  checkAuth(options);
  const connections = new Set<ServedConnection>();
  let closing: Promise<void> | undefined;

  const limits = options.tcpLimits ?? TCP_LIMITS;

  /** Drops the oldest unattached connection, so that idle peers cannot lock users out. */
  function makeRoom(): boolean {
    if (connections.size < limits.connections) return true;
    const unattached = [...connections].find(({ attached }) => !attached);
    unattached?.close();
    return unattached !== undefined && connections.delete(unattached);
  }

  function admit(stream: Deno.Conn): void {
    const isTcp = stream.localAddr.transport === "tcp";
    if (isTcp && !makeRoom()) {
      options.onError?.(new Error(`refused a TCP connection: ${limits.connections} are open`));
      return stream.close();
    }
    const connection = serve(stream, root, options);
    connections.add(connection);
    options.onConnections?.(connections.size);
    connection.closed.then(() => {
      connections.delete(connection);
      options.onConnections?.(connections.size);
    });
    if (!isTcp) return;
    const deadline = setTimeout(() => connection.attached || connection.close(), limits.attachMs);
    connection.closed.then(() => clearTimeout(deadline));
    (stream as Deno.TcpConn).setNoDelay(true);
  }

  async function acceptAll(): Promise<void> {
    do {
      try {
        admit(await listener.accept());
      } catch (error) {
        if (closing || error instanceof Deno.errors.BadResource) return;
        // Most likely out of descriptors, which resolves itself as connections close.
        options.onError?.(error);
        await delay(ACCEPT_RETRY_MS);
      }
    } while (!closing);
  }

  async function close(): Promise<void> {
    listener.close();
    await accepting;
    await Promise.all([...connections].map((connection) => connection.close()));
  }

  const accepting = acceptAll();
  return { address: addressOf(listener), close: () => closing ??= close() };
}

function addressOf({ addr }: Deno.Listener): Address {
  if ("path" in addr) return { transport: "unix", path: addr.path };
  const { hostname, port } = addr as Deno.NetAddr;
  return { transport: "tcp", hostname, port };
}
