/** Parses HTTP/1 strictly and reserialises it, so that the next hop cannot parse it differently. */
import type { BufferedSocket } from "./buffered_socket.ts";
import { ProxyError } from "./proxy_types.ts";

const MAX_HEAD_BYTES = 64 * 1024;
const MAX_CHUNK_LINE_BYTES = 1024;
const FIELD = /^([\w!#$%&'*+.^`|~-]+):([\t -~\x80-\xff]*)$/;
const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|upgrade)$/i;

export type HeaderField = readonly [name: string, value: string];

export interface Head {
  readonly start: string;
  readonly fields: readonly HeaderField[];
}

async function readFields(wire: BufferedSocket, room: number): Promise<HeaderField[]> {
  const fields: HeaderField[] = [];
  for (let line; (line = await wire.line(room)) !== ""; room -= line.length + 2) {
    const [, name, value] = FIELD.exec(line) ?? [];
    if (name === undefined) throw new ProxyError(400, "a header is malformed");
    fields.push([name, value!.replace(/^[\t ]+/, "")]);
  }
  return fields;
}

export async function readHead(wire: BufferedSocket): Promise<Head> {
  const start = await wire.line(MAX_HEAD_BYTES);
  return { start, fields: await readFields(wire, MAX_HEAD_BYTES - start.length) };
}

export function formatHead({ start, fields }: Head): string {
  return [start, ...fields.map(([name, value]) => `${name}: ${value}`), "", ""].join("\r\n");
}

export function statusOf({ start }: Head): number {
  const status = /^HTTP\/1\.\d (\d{3})(?: |$)/.exec(start)?.[1];
  if (status === undefined) throw new Error("the answer is not HTTP");
  return Number(status);
}

/** The header fields to forward: all but hop-by-hop ones, plus `Connection: close`. */
export function forwardedFields({ fields }: Head): HeaderField[] {
  return [...fields.filter(([name]) => !HOP_BY_HOP.test(name)), ["Connection", "close"]];
}

/** The length of a request's body. Refuses ambiguous framing, which allows request smuggling. */
export function bodyLength({ start, fields }: Head): number | "chunked" {
  const framing = fields.filter(([name]) => /^(content-length|transfer-encoding)$/i.test(name));
  if (framing.length === 0) return 0;
  const only = framing.length === 1 ? framing[0]!.join(":").toLowerCase().trim() : "";
  if (only === "transfer-encoding:chunked" && start.endsWith("1.1")) return "chunked";
  const digits = /^content-length:(\d{1,15})$/.exec(only)?.[1];
  if (digits !== undefined) return Number(digits);
  throw new ProxyError(400, "give one Content-Length, or Transfer-Encoding: chunked alone");
}

/** Copies a request's body. Chunk extensions and trailers are dropped. */
export async function copyBody(
  from: BufferedSocket,
  to: BufferedSocket,
  length: number | "chunked",
): Promise<void> {
  if (length !== "chunked") return from.copyTo(to, length);
  for (;;) {
    const line = await from.line(MAX_CHUNK_LINE_BYTES);
    const size = parseInt(/^([0-9a-f]{1,12})[\t ]*(?:;|$)/i.exec(line)?.[1] ?? "", 16);
    if (Number.isNaN(size)) throw new ProxyError(400, "a chunk's size is malformed");
    if (size === 0) break;
    await to.send(`${size.toString(16)}\r\n`);
    await from.copyTo(to, size);
    if (await from.line(1) !== "") throw new ProxyError(400, "a chunk is longer than its size");
    await to.send("\r\n");
  }
  await readFields(from, MAX_HEAD_BYTES);
  await to.send("0\r\n\r\n");
}
