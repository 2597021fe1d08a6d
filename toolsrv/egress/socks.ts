/** SOCKS5's CONNECT (RFC 1928), served to tools and spoken to an upstream proxy. */
import { Buffer } from "node:buffer";
import ipaddr from "ipaddr.js";
import { canonicalHost, type HostPort } from "../../lib/policy/host_patterns.ts";
import type { BufferedSocket } from "./wire/buffered_socket.ts";
import type { Open, Opened } from "./dialer.ts";
import { ProxyError } from "./wire/proxy_types.ts";

export const SOCKS_VERSION = 5;
const CONNECT = 1;
const METHOD = { none: 0, password: 2, unacceptable: 0xff };
const PASSWORD_VERSION = 1;
const ADDRESS = { ipv4: 1, name: 3, ipv6: 4 };
const REPLY = { granted: 0, malformed: 1, denied: 2, unreachable: 4, unknownCommand: 7 };

const counted = (text: string): number[] => [Buffer.byteLength(text), ...Buffer.from(text)];
const reply = (code: number): number[] => [SOCKS_VERSION, code, 0, ADDRESS.ipv4, 0, 0, 0, 0, 0, 0];

/** Reads a request or a reply, which share a layout. `target` is absent if it is malformed. */
async function readMessage(wire: BufferedSocket): Promise<{ code?: number; target?: HostPort }> {
  const [version, code, , type] = await wire.take(4);
  if (version !== SOCKS_VERSION || !Object.values(ADDRESS).includes(type!)) return {};
  const text = type === ADDRESS.name
    ? (await wire.take(await wire.byte())).toString()
    : ipaddr.fromByteArray([...await wire.take(type === ADDRESS.ipv4 ? 4 : 16)]).toString();
  const [host, port] = [canonicalHost(text), (await wire.take(2)).readUInt16BE()];
  return host === undefined || port === 0 ? { code } : { code, target: { host, port } };
}

export async function serveSocks(client: BufferedSocket, open: Open): Promise<void> {
  const refuse = (bytes: number[]) => client.send(bytes).then(() => client.linger());
  await client.byte();
  const methods = await client.take(await client.byte());
  if (!methods.includes(METHOD.none)) return refuse([SOCKS_VERSION, METHOD.unacceptable]);
  await client.send([SOCKS_VERSION, METHOD.none]);
  const { code, target } = await readMessage(client);
  if (!target) return refuse(reply(REPLY.malformed));
  if (code !== CONNECT) return refuse(reply(REPLY.unknownCommand));
  let opened: Opened;
  try {
    opened = await open(target, "socks5");
  } catch (error) {
    const denied = error instanceof ProxyError && error.status === 403;
    return refuse(reply(denied ? REPLY.denied : REPLY.unreachable));
  }
  await client.send(reply(REPLY.granted));
  await opened.relay(client);
}

export async function askSocksProxy(
  proxy: BufferedSocket,
  { host, port }: HostPort,
  login?: readonly [user: string, password: string],
): Promise<void> {
  const methods = login ? [METHOD.none, METHOD.password] : [METHOD.none];
  await proxy.send([SOCKS_VERSION, methods.length, ...methods]);
  const [, method] = await proxy.take(2);
  if (login && method === METHOD.password) {
    await proxy.send([PASSWORD_VERSION, ...login.flatMap(counted)]);
    if ((await proxy.take(2))[1] !== 0) throw new Error("it refused the user and password");
  } else if (method !== METHOD.none) throw new Error("it wants a user and password in its URL");
  const address = [ADDRESS.name, ...counted(host), port >> 8, port & 0xff];
  await proxy.send([SOCKS_VERSION, CONNECT, 0, ...address]);
  const { code } = await readMessage(proxy);
  if (code !== REPLY.granted) throw new Error(`it answered with SOCKS code ${code}`);
}
