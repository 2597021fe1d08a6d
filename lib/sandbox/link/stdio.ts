/** The sandbox's end of the link: blocking frames on stdin and stdout, for helper and guest. */
import { concat, NO_BYTES } from "../../9p/bytes.ts";
import { EAGAIN, EINTR, errno, libc, pause } from "../../host/libc.ts";
import type { Answer } from "./answers.ts";
import { encodeHead, type Frame, FrameDecoder } from "./frames.ts";
import { CHUNK_BYTES } from "./messages.ts";

/** toolsrv has gone. */
export class LinkClosed extends Error {}

function transfer(call: "read" | "write", fd: number, bytes: Uint8Array): number {
  for (;;) {
    const count = libc()[call](fd, bytes as Uint8Array<ArrayBuffer>, BigInt(bytes.length));
    if (count > 0) return count;
    if (count === 0 || (errno() !== EINTR && errno() !== EAGAIN)) throw new LinkClosed();
    pause(1);
  }
}

const recycled = new Uint8Array(CHUNK_BYTES + 1024);
const decoder = new FrameDecoder((length) =>
  length <= recycled.length ? recycled.subarray(0, length) : new Uint8Array(length)
);

/**
 * Reads no byte past the frame, so the helper leaves the guest's own in the pipe. The next call
 * overwrites the body.
 */
export function receive(): Frame {
  for (;;) {
    const frame = decoder.advance(transfer("read", 0, decoder.wanted));
    if (frame) return frame;
  }
}

const JOINED_BYTES = 16 * 1024;

export function send(answer: Answer, body: Uint8Array = NO_BYTES): void {
  const head = encodeHead(answer, body.length);
  for (const part of body.length > JOINED_BYTES ? [head, body] : [concat([head, body])]) {
    for (let done = 0; done < part.length;) done += transfer("write", 1, part.subarray(done));
  }
}
