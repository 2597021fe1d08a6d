/** Serves the requests of one decrypted connection. No reply reaches the tool with a secret in it. */
import { concat } from "../../../lib/base/bytes.ts";
import { latin1, type Replacer, StreamReplacer } from "../../../lib/base/replacer.ts";
import { settlesWithin } from "../../../lib/base/waiting.ts";
import {
  formatHostPort,
  type HostPort,
  parseAuthority,
} from "../../../lib/policy/host_patterns.ts";
import type { BufferedSocket } from "../wire/buffered_socket.ts";
import {
  type Body,
  bodyLength,
  bodyOf,
  formatError,
  formatHead,
  type Head,
  type HeaderField,
  readHead,
  REQUEST_LINE,
  sendBody,
  valueOf,
} from "../wire/http_message.ts";
import { ProxyError } from "../wire/proxy_types.ts";
import type { FarEnd, Reply, Request } from "./far_end.ts";

/** A reply up to this size is read whole, so that it can be given its new length. */
const SMALL_BYTES = 256 * 1024;
/** How long the end of an upload may trail its reply before the connection is given up. */
const UPLOAD_GRACE_MS = 100;

export const NO_HTTP2 = "needs HTTP/2, and the proxy speaks only HTTP/1.1 to a secret's host";

export interface Exchange {
  readonly target: HostPort;
  readonly far: FarEnd;
  /** Answers a request, as a rule by way of `far`. May throw `ProxyError`. */
  handle(request: Request): Promise<Reply>;
  replacer(): Replacer;
  /** Is told of each refusal that a tool is sent. */
  refused(error: ProxyError): void;
}

function requestOf(head: Head, client: BufferedSocket, target: HostPort): Request {
  const place = formatHostPort(target);
  const refuse = (status: 400 | 403, cause: string): never => {
    throw new ProxyError(status, `the sandbox refused a request to ${place}: ${cause}`);
  };
  if (head.start.startsWith("PRI * ")) refuse(400, `the client ${NO_HTTP2}. Set it to HTTP/1.1`);
  const [, method = "", path = ""] = REQUEST_LINE.exec(head.start) ?? [];
  if (!path.startsWith("/") || method === "CONNECT") {
    refuse(400, "it does not begin METHOD /PATH HTTP/1.1");
  }
  const { fields } = head;
  // One address may serve many sites, and this field chooses among them.
  const { host, port = target.port } = parseAuthority(valueOf(fields, "host")) ?? {};
  if (host !== target.host || port !== target.port) {
    refuse(403, "its Host header names another host");
  }
  if (/websocket/i.test(valueOf(fields, "upgrade"))) {
    refuse(
      403,
      "the proxy cannot keep secrets out of a WebSocket. Use --allow and env.pass for this host",
    );
  }
  const length = bodyLength(head);
  return { method, path, fields, length, body: bodyOf(client, length) };
}

async function* replaced(body: Body, replacer: Replacer): AsyncGenerator<Uint8Array> {
  const stream = new StreamReplacer(() => replacer);
  for await (const piece of body) yield stream.push(piece);
  yield stream.flush();
}

async function sendReply(
  client: BufferedSocket,
  reply: Reply,
  replacer: Replacer,
  isLast: boolean,
): Promise<void> {
  const { body, length } = reply;
  const head = (...more: HeaderField[]): string =>
    replacer.all(formatHead({
      start: reply.start.replace(/^HTTP\/1\.\d/, "HTTP/1.1"),
      fields: [...reply.fields, ...more, ...isLast ? [["Connection", "close"] as const] : []],
    }));
  if (!body) return await client.send(head());
  if (length !== undefined && length <= SMALL_BYTES) {
    const whole = replacer.all(latin1(concat(await Array.fromAsync(body))));
    return await client.send(head(["Content-Length", `${whole.length}`]) + whole);
  }
  // Clients need a large file's length, for their progress and to see that it is whole.
  const isChunked = length === undefined;
  await client.send(
    head(isChunked ? ["Transfer-Encoding", "chunked"] : ["Content-Length", `${length}`]),
  );
  await sendBody(client, replaced(body, isChunked ? replacer : replacer.sameLength()), isChunked);
}

/** Returns true if the connection can take another request. */
async function serveOne(client: BufferedSocket, exchange: Exchange): Promise<boolean> {
  const { target, far } = exchange;
  let [isLast, reply]: [boolean, Reply?] = [false];
  try {
    const head = await readHead(client);
    const request = requestOf(head, client, target);
    if (/100-continue/i.test(valueOf(head.fields, "expect"))) {
      await client.send("HTTP/1.1 100 Continue\r\n\r\n");
    }
    reply = await exchange.handle(request);
    isLast = !far.isReusable || head.start.endsWith("1.0") ||
      /close/i.test(valueOf(head.fields, "connection"));
  } catch (error) {
    if (!(error instanceof ProxyError)) throw error;
    const told = new ProxyError(error.status, exchange.replacer().all(error.message));
    exchange.refused(told);
    await client.send(formatError(told));
    return false;
  }
  await sendReply(client, reply, exchange.replacer(), isLast);
  return !isLast && await settlesWithin(far.uploaded, UPLOAD_GRACE_MS) && far.isReusable;
}

export async function serveExchange(client: BufferedSocket, exchange: Exchange): Promise<void> {
  const { far } = exchange;
  while (await serveOne(client, exchange)) {
    const next = client.peek().then(() => true, () => false);
    if (!await Promise.race([next, far.hungUp().then(() => false)])) break;
  }
  await client.linger(far.uploaded.then(() => client.discardRest()));
}
