import { attempt } from "../../../base/errors.ts";
import { CHUNK_BYTES } from "../../../protocol/streams/window.ts";

const FIRST_BYTES = 64 * 1024;

/**
 * Reads a stream through one reused buffer, so each chunk is valid only until the next. A pipe's
 * own iterator allocates for every 64 KiB. The buffer grows once bulk data fills it.
 */
export async function* largeChunks(stream: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array> {
  const reader = attempt(() => stream.getReader({ mode: "byob" }));
  if (!reader) return yield* stream;
  try {
    for (let buffer = new ArrayBuffer(FIRST_BYTES);;) {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return;
      yield value;
      buffer = value.length === FIRST_BYTES && value.buffer.byteLength === FIRST_BYTES
        ? new ArrayBuffer(CHUNK_BYTES)
        : value.buffer;
    }
  } finally {
    await reader.cancel().catch(() => {});
  }
}
