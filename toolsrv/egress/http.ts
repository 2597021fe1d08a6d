/** Serves CONNECT and plain HTTP. One request per connection, so that each one is checked. */
import { Buffer } from "node:buffer";
import { attempt, messageOf } from "../../lib/base/errors.ts";
import { copy } from "../../lib/base/sockets.ts";
import { formatHostPort, type HostPort, parseAuthority } from "../../lib/policy/host_patterns.ts";
import type { BufferedSocket } from "./wire/buffered_socket.ts";
import type { Open } from "./dialer.ts";
import {
  bodyLength,
  bodyOf,
  formatError,
  formatHead,
  forwardedFields,
  type Head,
  readHead,
  REQUEST_LINE,
  sendBody,
  statusOf,
} from "./wire/http_message.ts";
import { ProxyError } from "./wire/proxy_types.ts";

const ABSOLUTE_URL = /^http:\/\/([^/?#]*)([^#]*)$/i;
const USAGE = "this is a proxy: send CONNECT HOST:PORT, or a request for a whole http:// URL";

interface Routes {
  readonly open: Open;
  checkPlain?(head: Head, target: HostPort): void;
  serveGit?(json: string): Promise<void>;
}

function readTarget(authority: string, defaultPort?: number): HostPort {
  const { host, port = defaultPort } =
    parseAuthority(Buffer.from(authority, "latin1").toString()) ??
      {};
  if (host === undefined || port === undefined) {
    throw new ProxyError(400, "the host or port is malformed");
  }
  return { host, port };
}

/** Forwards interim responses, such as 100 Continue, and returns the final one's head. */
async function finalHead(server: BufferedSocket, client: BufferedSocket): Promise<Head> {
  for (;;) {
    const head = await readHead(server);
    if (statusOf(head) >= 200) return head;
    await client.send(formatHead(head));
  }
}

async function relayAnswer(server: BufferedSocket, client: BufferedSocket): Promise<void> {
  let head: Head;
  try {
    head = await finalHead(server, client);
  } catch (error) {
    return client.send(formatError(new ProxyError(502, `no answer came: ${messageOf(error)}`)));
  }
  await client.send(formatHead({ start: head.start, fields: forwardedFields(head) }));
  await copy(server, client);
}

async function serveRequest(
  client: BufferedSocket,
  { open, checkPlain, serveGit }: Routes,
): Promise<void> {
  const head = await readHead(client);
  const [, method, url = "", version] = REQUEST_LINE.exec(head.start) ?? [];
  if (method === "CONNECT") {
    const { relay } = await open(readTarget(url), "connect");
    await client.send("HTTP/1.1 200 Connection established\r\n\r\n");
    return relay(client);
  }
  if (method === "GIT" && serveGit) return serveGit(url);
  const [, authority, path = ""] = ABSOLUTE_URL.exec(url) ?? [];
  if (authority === undefined) throw new ProxyError(400, USAGE);
  const [target, length] = [readTarget(authority, 80), bodyLength(head)];
  checkPlain?.(head, target);
  const { server, proxyFields } = await open(target, "http");
  const host = formatHostPort(target).replace(/:80$/, "");
  const origin = proxyFields ? `http://${host}` : "";
  await server.send(formatHead({
    start: `${method} ${origin}${path.startsWith("/") ? "" : "/"}${path} ${version}`,
    fields: [
      ["Host", host],
      ...proxyFields ?? [],
      ...forwardedFields(head).filter(([name]) => name.toLowerCase() !== "host"),
    ],
  }));
  // A server may answer before it has read the body, so a failed upload must not cut the answer.
  const uploaded = sendBody(server, bodyOf(client, length), length === "chunked")
    .catch(() => server.closeWrite().catch(() => {}))
    .then(() => client.discardRest())
    .then(() => server.closeWrite())
    .catch(() => void attempt(() => server.close()));
  await relayAnswer(server, client);
  await client.linger(uploaded);
}

export async function serveHttp(client: BufferedSocket, routes: Routes): Promise<void> {
  try {
    await serveRequest(client, routes);
  } catch (error) {
    if (!(error instanceof ProxyError)) throw error;
    await client.send(formatError(error));
    await client.linger();
  }
}
