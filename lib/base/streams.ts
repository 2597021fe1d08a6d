import { NO_BYTES } from "./bytes.ts";
import { ignore } from "./errors.ts";

/** A stream such as a `Deno.Conn`. `close` ends a pending read, and may throw if called twice. */
export interface ByteStream {
  read(into: Uint8Array): Promise<number | null>;
  write(bytes: Uint8Array): Promise<number>;
  close(): void;
}

/** Joins two web streams, such as a child's stdout and stdin. */
export function joinStreams(
  readable: ReadableStream<Uint8Array>,
  writable: WritableStream<Uint8Array>,
): ByteStream {
  const reader = readable.getReader();
  const writer = writable.getWriter();
  let unread = NO_BYTES;
  return {
    async read(into) {
      while (unread.length === 0) {
        const { value } = await reader.read();
        if (!value) return null;
        unread = value;
      }
      const count = Math.min(into.length, unread.length);
      into.set(unread.subarray(0, count));
      unread = unread.subarray(count);
      return count;
    },
    async write(bytes) {
      await writer.write(bytes);
      return bytes.length;
    },
    close() {
      reader.cancel().catch(ignore);
      writer.close().catch(ignore);
    },
  };
}

export interface Duplex {
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<Uint8Array>;
}
