import {
  type Address,
  dial,
  formatAddress,
  isNobodyListening,
  parseAddress,
} from "../../lib/9p/address.ts";
import { Client } from "../../lib/9p/client/client.ts";
import { ConnectionLost, NinepError } from "../../lib/9p/errors.ts";
import { attempt, messageOf, UsageError, UserError } from "../../lib/base/errors.ts";
import type { Flags, FlagValues } from "../../lib/cli/command.ts";
import { checkNamespace } from "../../lib/host/files/namespace.ts";
import { dataFolder } from "../../lib/host/files/paths.ts";
import { readToken } from "../../lib/host/files/token_file.ts";
import { givenAddress, namespaceSocket } from "../service/addresses.ts";
import { applyDefaults } from "../service/defaults.ts";
import { lockHolder, type ServiceInfo } from "../service/lock.ts";

export const CLIENT_FLAGS = {
  addr: { value: "ADDR", help: "the service at 'unix!PATH' or 'tcp!HOST!PORT'; starts none" },
  "token-file": { value: "FILE", help: "the token of a TCP address" },
} as const satisfies Flags;

export type ClientFlags = FlagValues<typeof CLIENT_FLAGS>;

export interface ServiceAddress {
  readonly address: Address;
  readonly tokenFile?: string;
}

const ANSWER_TIMEOUT_MS = 20_000;

/** Nothing listens at the address. */
export class ServiceDown extends UserError {}

export async function connectTo({ address, tokenFile }: ServiceAddress): Promise<Client> {
  const where = formatAddress(address);
  const token = address.transport === "tcp" && tokenFile ? readToken(tokenFile) : undefined;
  const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  try {
    return await Client.attach(await dial(address, signal), { token, signal });
  } catch (error) {
    if (isNobodyListening(error) || error instanceof ConnectionLost) {
      throw new ServiceDown(`no olliesrv answers at ${where}; check the address, or start one`);
    }
    const cause = signal.aborted ? `no answer in ${ANSWER_TIMEOUT_MS / 1000} s` : messageOf(error);
    throw new UserError(`cannot connect to ${where}: ${cause}`);
  }
}

/** The address to dial. Prefers a Unix socket, which needs no token. */
export function addressInLock({ addresses, tokenFile }: ServiceInfo): ServiceAddress {
  const address = parseAddress(addresses.find((one) => one.startsWith("unix!")) ?? addresses[0]!);
  if (address.transport === "unix") {
    // Clients send API keys, and any user could recreate a socket that was cleaned out of /tmp.
    const owner = attempt(() => Deno.lstatSync(address.path).uid);
    if (owner !== undefined && owner !== Deno.uid()) {
      throw new UserError(`${address.path} belongs to another user; name it with --addr to use it`);
    }
  }
  return { address, tokenFile };
}

function addressFromFlags(text: string, given: string | undefined): ServiceAddress {
  const address = givenAddress(text, "--addr");
  const holder = lockHolder(dataFolder());
  const own = holder?.addresses.includes(formatAddress(address)) ? holder.tokenFile : undefined;
  const tokenFile = given ?? own;
  if (address.transport === "tcp" && !tokenFile) {
    throw new UsageError("a TCP address needs --token-file, with a copy of the service's token");
  }
  return { address, tokenFile };
}

function* knownAddresses(): Generator<ServiceAddress> {
  const namespace = Deno.env.get("NAMESPACE");
  if (namespace && !Deno.env.get("OLLIE_LISTEN")) {
    checkNamespace(namespace);
    yield { address: namespaceSocket(namespace) };
  }
  const holder = lockHolder(dataFolder());
  if (holder?.addresses.length) yield addressInLock(holder);
}

/** Connects to the service if it is running. Throws `ServiceDown` only when --addr was given. */
export async function findService(
  flags: ClientFlags,
): Promise<{ client: Client; address: Address } | undefined> {
  applyDefaults();
  if (flags.addr !== undefined) {
    const endpoint = addressFromFlags(flags.addr, flags["token-file"]);
    return { client: await connectTo(endpoint), address: endpoint.address };
  }
  if (flags["token-file"] !== undefined) throw new UsageError("--token-file needs --addr");
  for (const endpoint of knownAddresses()) {
    try {
      return { client: await connectTo(endpoint), address: endpoint.address };
    } catch (error) {
      if (!(error instanceof ServiceDown)) throw error;
    }
  }
}

/** Connects to the service, and starts it first if it is down and --addr was not given. */
export async function connect(flags: ClientFlags): Promise<Client> {
  const found = await findService(flags);
  if (found) return found.client;
  const { ensureService } = await import("../service/launch.ts");
  const { info } = await ensureService(dataFolder());
  return await connectTo(addressInLock(info)).catch((error) => {
    if (!(error instanceof ServiceDown)) throw error;
    throw new UserError(
      `process ${info.pid} holds ${dataFolder()} but does not answer at ` +
        `${info.addresses.join(" ")}; run olliesrv stop, then try again`,
    );
  });
}

/** Connects, runs `action` and disconnects. Errors from the service are prefixed with `path`. */
export async function withServedPath(
  flags: ClientFlags,
  path: string,
  action: (client: Client) => Promise<void>,
): Promise<number> {
  await using client = await connect(flags);
  try {
    await action(client);
    return 0;
  } catch (error) {
    const fromService = error instanceof NinepError || error instanceof ConnectionLost;
    throw fromService ? new UserError(`${path}: ${error.message}`) : error;
  }
}
