/** The name server of a private network. It asks toolsrv, which gives out loopback addresses. */
import {
  type Datagram,
  datagramSocket,
  receiveDatagram,
  sendDatagram,
} from "../../../host/ffi/loopback_linux.ts";
import { MAX_LOOKUPS } from "../messages.ts";
import { send } from "../stdio.ts";
import type { Poller } from "./poller.ts";

const DNS_PORT = 53;
const HEADER_BYTES = 12;
const TYPE_A = 1;
const NO_SUCH_NAME = 3;

interface Query extends Datagram {
  readonly name: string;
  readonly type: number;
}

/** Keeps the header and the one question (RFC 1035). Undefined for anything else. */
function parse({ data, peer }: Datagram): Query | undefined {
  if (data.length < HEADER_BYTES || data[2]! & 0xf8 || data[4] !== 0 || data[5] !== 1) return;
  const labels: string[] = [];
  let at = HEADER_BYTES;
  for (let length; (length = data[at++]); at += length) {
    if (length > 63) return;
    labels.push(String.fromCharCode(...data.subarray(at, at + length)));
  }
  if (at + 4 > data.length) return;
  const type = data[at]! << 8 | data[at + 1]!;
  return { data: data.slice(0, at + 4), peer, name: labels.join("."), type };
}

function replyTo({ data, type }: Query, address: string | undefined): Uint8Array {
  // The question's name, type A, class IN, no time to live, and four bytes.
  const record = address && type === TYPE_A
    ? [0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, 0, 0, 0, 4, ...address.split(".").map(Number)]
    : [];
  const reply = Uint8Array.of(...data, ...record);
  const flags = [0x84 | data[2]! & 1, 0x80 | (address ? 0 : NO_SUCH_NAME)];
  reply.set([...flags, 0, 1, 0, record.length > 0 ? 1 : 0, 0, 0, 0, 0], 2);
  return reply;
}

export class Resolver {
  readonly #fd = datagramSocket(DNS_PORT);
  readonly #pending = new Map<number, Query>();
  #lastId = 0;

  constructor(private readonly poller: Poller) {
    this.#watch();
  }

  answer(id: number, address: string | undefined): void {
    const query = this.#pending.get(id);
    this.#pending.delete(id);
    if (query) sendDatagram(this.#fd, { peer: query.peer, data: replyTo(query, address) });
    this.#watch();
  }

  /** At the limit, further queries wait in the socket. */
  #watch(): void {
    const hasRoom = this.#pending.size < MAX_LOOKUPS;
    this.poller.whenReadable(this.#fd, hasRoom ? () => this.#take() : undefined);
  }

  #take(): void {
    const datagram = receiveDatagram(this.#fd);
    const query = datagram && parse(datagram);
    if (!query) return;
    this.#pending.set(++this.#lastId, query);
    send({ op: "lookup", id: this.#lastId, name: query.name });
    this.#watch();
  }
}
