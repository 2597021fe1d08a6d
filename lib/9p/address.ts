import { toBytes } from "../base/bytes.ts";

/** The lowest limit of any supported system, less the terminating NUL. */
const MAX_SOCKET_PATH = 103;

export type Address =
  | { transport: "unix"; path: string }
  | { transport: "tcp"; hostname: string; port: number };

/** An address that is malformed or cannot be listened on. The message gives the cause and fix. */
export class AddressError extends Error {
  override name = "AddressError";
}

/** Another server answers at the address. */
export class AddressInUse extends AddressError {
  override name = "AddressInUse";
}

/** Parses `unix!PATH` or `tcp!HOST!PORT`. For a listener, port 0 means any free port. */
export function parseAddress(text: string): Address {
  const path = /^unix!([^\0]+)$/.exec(text)?.[1];
  if (path !== undefined) return { transport: "unix", path };
  const [, host, port] = /^tcp!([^!\s]+)!(\d{1,5})$/.exec(text) ?? [];
  if (host === undefined || Number(port) > 65535) {
    throw new AddressError(
      `${
        JSON.stringify(text)
      } is not an address; write unix!PATH or tcp!HOST!PORT, in single quotes`,
    );
  }
  const hostname = host === "*" ? "0.0.0.0" : host.replace(/^\[(.+)\]$/, "$1");
  return { transport: "tcp", hostname, port: Number(port) };
}

export function formatAddress(address: Address): string {
  return address.transport === "unix"
    ? `unix!${address.path}`
    : `tcp!${address.hostname}!${address.port}`;
}

export function checkSocketPath(path: string): void {
  const size = toBytes(path).length;
  if (size <= MAX_SOCKET_PATH) return;
  throw new AddressError(
    `the socket path ${path} has ${size} bytes, and the limit is ${MAX_SOCKET_PATH}; use a shorter folder`,
  );
}

export async function dial(address: Address, signal?: AbortSignal): Promise<Deno.Conn> {
  signal?.throwIfAborted();
  if (address.transport === "unix") {
    checkSocketPath(address.path);
    return await Deno.connect(address);
  }
  const connection = await Deno.connect({ ...address, signal });
  connection.setNoDelay(true);
  return connection;
}

/** Whether `dial` failed because nothing listens there. */
export function isNobodyListening(error: unknown): boolean {
  return error instanceof Deno.errors.ConnectionRefused || error instanceof Deno.errors.NotFound;
}
