/** The socket on which a broker and its helper pass descriptors to each other. */
import { addressOf, checked } from "../../../host/ffi/libc.ts";
import { syscall } from "../../../host/ffi/libc_linux.ts";
import { syscallNumber } from "../plan/syscall_numbers.ts";

export const CHANNEL_VARIABLE = "OLLIE_BROKER_CHANNEL";

const SOL_SOCKET = 1;
const SCM_RIGHTS = 1;
/** Offsets in the block that `message` builds. */
const AT = { vector: 56, control: 72, descriptor: 88, data: 96 };

/** The helper's end of the channel. Undefined when no broker started this helper. */
export function brokerChannel(): number | undefined {
  const named = Deno.env.get(CHANNEL_VARIABLE);
  return named === undefined ? undefined : Number(named);
}

/** Builds a struct msghdr for one byte and, if `withControl`, one descriptor. */
function message(fd: number, withControl: boolean): Int32Array<ArrayBuffer> {
  const block = new ArrayBuffer(AT.data + 8);
  const at = (offset: number): bigint => addressOf(block) + BigInt(offset);
  const header = [0n, 0n, at(AT.vector), 1n, at(AT.control), withControl ? 24n : 0n, 0n];
  new BigUint64Array(block).set([...header, at(AT.data), 1n, 20n]);
  const words = new Int32Array(block);
  words.set([SOL_SOCKET, SCM_RIGHTS, fd], AT.descriptor / 4 - 2);
  return words;
}

/** A negative `fd` tells the other end that there is none. */
export function sendDescriptor(channel: number, fd: number): void {
  checked(
    syscall(syscallNumber("sendmsg"), channel, message(fd, fd >= 0), 0),
    "passing a descriptor",
  );
}

/** Returns -1 if the other end had none, or has gone. */
export function receiveDescriptor(channel: number): number {
  const received = message(-1, true);
  syscall(syscallNumber("recvmsg"), channel, received, 0);
  return received[AT.descriptor / 4]!;
}
