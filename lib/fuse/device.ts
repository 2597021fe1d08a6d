/** Reads and writes /dev/fuse through libc, since Deno's streams cannot wrap a raw descriptor. */
import { bindLibc, checked, EAGAIN, EINTR, ENOENT, errno, libc, POLLIN } from "../host/ffi/libc.ts";
import { linuxLibc, O_NONBLOCK } from "../host/ffi/libc_linux.ts";
import { MAX_REQUEST } from "./codec.ts";

const waiting = bindLibc({
  poll: { parameters: ["buffer", "u32", "i32"], result: "i32", nonblocking: true },
});

const [F_SETFL, ENODEV] = [4, 19];
/** How many requests to read before yielding to the event loop. */
const BATCH = 64;

/** Yields each request, until the file system is unmounted. */
export async function* requestsOf(fd: number): AsyncGenerator<Uint8Array> {
  checked(linuxLibc().fcntl(fd, F_SETFL, O_NONBLOCK), "preparing /dev/fuse");
  const buffer = new Uint8Array(MAX_REQUEST);
  const watched = new Int32Array(new ArrayBuffer(8));
  watched.set([fd, POLLIN]);
  for (;;) {
    await waiting().poll(watched, 1, -1);
    for (let taken = 0; taken < BATCH; taken++) {
      const length = libc().read(fd, buffer, BigInt(buffer.length));
      if (length < 0 && errno() === ENODEV) return;
      if (length < 0 && [EAGAIN, EINTR, ENOENT].includes(errno())) break;
      yield buffer.slice(0, checked(length, "reading /dev/fuse"));
    }
  }
}

/** False when the kernel no longer waits for this reply. */
export function sendReply(fd: number, reply: Uint8Array<ArrayBuffer>): boolean {
  return libc().write(fd, reply, BigInt(reply.length)) >= 0;
}
