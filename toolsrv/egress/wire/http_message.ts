/** Parses HTTP/1 strictly and reserialises it, so that the next hop cannot parse it differently. */
import { concat, toBytes } from "../../../lib/base/bytes.ts";
import { byteString } from "../../../lib/base/replacer.ts";
import { writeAll } from "../../../lib/base/sockets.ts";
import type { BufferedSocket } from "./buffered_socket.ts";
import { ProxyError } from "./proxy_types.ts";

const MAX_HEAD_BYTES = 64 * 1024;
const MAX_CHUNK_LINE_BYTES = 1024;
const FIELD = /^([\w!#$%&'*+.^`|~-]+):([\t -~\x80-\xff]*)$/;
const REASONS = { 400: "Bad Request", 403: "Forbidden", 431: "Head Too Large", 502: "Bad Gateway" };
const CRLF = toBytes("\r\n");
export const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|upgrade)$/i;
export const REQUEST_LINE = /^([A-Z][A-Z_-]*) ([!-~\x80-\xff]+) (HTTP\/1\.[01])$/;

export type HeaderField = readonly [name: string, value: string];

export type Body = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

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

export const without = (fields: readonly HeaderField[], names: RegExp): HeaderField[] =>
  fields.filter(([name]) => !names.test(name));

/** The values of the field with this lower-case name, joined. Empty if there is none. */
export const valueOf = (fields: readonly HeaderField[], wanted: string): string =>
  fields.filter(([name]) => name.toLowerCase() === wanted).map(([, value]) => value.trim()).join(
    ", ",
  );

/** The header fields to forward: all but hop-by-hop ones, plus `Connection: close`. */
export function forwardedFields({ fields }: Head): HeaderField[] {
  return [...without(fields, HOP_BY_HOP), ["Connection", "close"]];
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

/** Yields a body. Chunk extensions and trailers are dropped. */
export async function* bodyOf(
  from: BufferedSocket,
  length: number | "chunked",
): AsyncGenerator<Uint8Array> {
  if (length !== "chunked") return yield* from.pieces(length);
  for (;;) {
    const line = await from.line(MAX_CHUNK_LINE_BYTES);
    const size = parseInt(/^([0-9a-f]{1,12})[\t ]*(?:;|$)/i.exec(line)?.[1] ?? "", 16);
    if (Number.isNaN(size)) throw new ProxyError(400, "a chunk's size is malformed");
    if (size === 0) break;
    yield* from.pieces(size);
    if (await from.line(1) !== "") throw new ProxyError(400, "a chunk is longer than its size");
  }
  await readFields(from, MAX_HEAD_BYTES);
}

export async function sendBody(to: BufferedSocket, body: Body, isChunked: boolean): Promise<void> {
  for await (const piece of body) {
    if (piece.length === 0) continue;
    await writeAll(
      to,
      isChunked ? concat([toBytes(`${piece.length.toString(16)}\r\n`), piece, CRLF]) : piece,
    );
  }
  if (isChunked) await to.send("0\r\n\r\n");
}

/** The answer that tells a tool of `error`. */
export function formatError({ status, message }: ProxyError): string {
  const body = byteString(`ollie: ${message}\n`);
  const fields: HeaderField[] = [
    ["Content-Type", "text/plain; charset=utf-8"],
    ["Content-Length", `${body.length}`],
    ["Connection", "close"],
  ];
  return formatHead({ start: `HTTP/1.1 ${status} ${REASONS[status]}`, fields }) + body;
}
