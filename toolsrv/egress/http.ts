/** Serves CONNECT and plain HTTP. One request per connection, so that each one is checked. */
import { Buffer } from "node:buffer";
import { attempt, messageOf } from "../../lib/base/errors.ts";
import { copy, splice } from "../../lib/base/sockets.ts";
import { formatHostPort, type HostPort, parseAuthority } from "../../lib/policy/host_patterns.ts";
import type { BufferedSocket } from "./buffered_socket.ts";
import type { Open } from "./dialer.ts";
import {
  bodyLength,
  copyBody,
  formatHead,
  forwardedFields,
  type Head,
  type HeaderField,
  readHead,
  statusOf,
} from "./http_message.ts";
import { ProxyError } from "./proxy_types.ts";

const REQUEST_LINE = /^([A-Z][A-Z_-]*) ([!-~\x80-\xff]+) (HTTP\/1\.[01])$/;
const ABSOLUTE_URL = /^http:\/\/([^/?#]*)([^#]*)$/i;
const REASONS = { 400: "Bad Request", 403: "Forbidden", 431: "Head Too Large", 502: "Bad Gateway" };
const USAGE = "this is a proxy: send CONNECT HOST:PORT, or a request for a whole http:// URL";

function readTarget(authority: string, defaultPort?: number): HostPort {
  const { host, port = defaultPort } =
    parseAuthority(Buffer.from(authority, "latin1").toString()) ??
      {};
  if (host === undefined || port === undefined) {
    throw new ProxyError(400, "the host or port is malformed");
  }
  return { host, port };
}

function answerWith(client: BufferedSocket, { status, message }: ProxyError): Promise<void> {
  const body = Buffer.from(`ollie: ${message}\n`).toString("latin1");
  const fields: HeaderField[] = [
    ["Content-Type", "text/plain; charset=utf-8"],
    ["Content-Length", `${body.length}`],
    ["Connection", "close"],
  ];
  const start = `HTTP/1.1 ${status} ${REASONS[status]}`;
  return client.send(formatHead({ start, fields }) + body);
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
    return answerWith(client, new ProxyError(502, `no answer came: ${messageOf(error)}`));
  }
  await client.send(formatHead({ start: head.start, fields: forwardedFields(head) }));
  await copy(server, client);
}

async function serveRequest(client: BufferedSocket, open: Open): Promise<void> {
  const head = await readHead(client);
  const [, method, url = "", version] = REQUEST_LINE.exec(head.start) ?? [];
  if (method === "CONNECT") {
    const { server } = await open(readTarget(url), "connect");
    await client.send("HTTP/1.1 200 Connection established\r\n\r\n");
    return splice(client, server);
  }
  const [, authority, path = ""] = ABSOLUTE_URL.exec(url) ?? [];
  if (authority === undefined) throw new ProxyError(400, USAGE);
  const [target, length] = [readTarget(authority, 80), bodyLength(head)];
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
  const uploaded = copyBody(client, server, length)
    .catch(() => server.closeWrite().catch(() => {}))
    .then(() => client.discardRest())
    .then(() => server.closeWrite())
    .catch(() => void attempt(() => server.close()));
  await relayAnswer(server, client);
  await client.linger(uploaded);
}

export async function serveHttp(client: BufferedSocket, open: Open): Promise<void> {
  try {
    await serveRequest(client, open);
  } catch (error) {
    if (!(error instanceof ProxyError)) throw error;
    await answerWith(client, error);
    await client.linger();
  }
}
