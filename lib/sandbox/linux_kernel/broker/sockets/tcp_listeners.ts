/** Lists the host's listening TCP sockets, through sock_diag. */
import { O_CLOEXEC } from "../../../../host/ffi/libc_linux.ts";
import { AF, IPPROTO_TCP, SOCK } from "../../plan/seccomp.ts";
import { hostOf, type TcpListener } from "./addresses.ts";
import { E, fail } from "../calls/errors.ts";
import { system } from "../calls/kernel.ts";

const NETLINK_SOCK_DIAG = 4;
const MESSAGE = { DONE: 3, BY_FAMILY: 20 };
const REQUEST_DUMP = 0x301;
const LISTENING = 1 << 10;
const HEADER_BYTES = 16;
const SOCKET_BYTES = 72;

/** Adds the listeners in one reply to `found`. Returns true at the last reply. Pure. */
export function readListeners(reply: Uint8Array, found: TcpListener[]): boolean {
  const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
  for (let at = 0; at + HEADER_BYTES <= reply.length;) {
    const [length, type] = [view.getUint32(at, true), view.getUint16(at + 4, true)];
    const body = at + HEADER_BYTES;
    if (length < HEADER_BYTES + 4 || at + length > reply.length) fail(E.IO);
    if (type === MESSAGE.DONE && view.getInt32(body, true) === 0) return true;
    if (type !== MESSAGE.BY_FAMILY || length < HEADER_BYTES + SOCKET_BYTES) fail(E.IO);
    found.push({
      host: hostOf(reply.subarray(body + 8, body + (reply[body] === AF.INET ? 12 : 24))),
      port: view.getUint16(body + 4),
      cookie: view.getBigUint64(body + 44, true),
    });
    at += Math.ceil(length / 4) * 4;
  }
  return false;
}

/** Call it before the broker confines itself, since its filter refuses this kind of socket. */
export function openListenerList(): () => TcpListener[] {
  const fd = system("socket", AF.NETLINK, SOCK.DGRAM | O_CLOEXEC, NETLINK_SOCK_DIAG);
  const request = new Uint32Array(new ArrayBuffer(HEADER_BYTES + 56));
  const reply = new Uint8Array(32 * 1024);
  return () => {
    const found: TcpListener[] = [];
    for (const family of [AF.INET, AF.INET6]) {
      const kind = MESSAGE.BY_FAMILY | REQUEST_DUMP << 16;
      request.set([request.byteLength, kind, 0, 0, family | IPPROTO_TCP << 8, LISTENING]);
      system("write", fd, request, request.byteLength);
      while (!readListeners(reply.subarray(0, system("read", fd, reply, reply.length)), found));
    }
    return found;
  };
}
