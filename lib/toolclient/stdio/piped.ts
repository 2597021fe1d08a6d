import { attempt } from "../../base/errors.ts";
import { currentOs } from "../../host/processes/os.ts";
import type { OutputSink, Spawner } from "../../protocol/streams/process.ts";
import { CHUNK_BYTES } from "../../protocol/streams/window.ts";
import { feed, forwardSignals, ownOutput } from "./relay.ts";
import { seekableStdin } from "./seekable_stdin.ts";

/** After this much output, the pipes are grown for throughput. */
const BULK_BYTES = 4 * CHUNK_BYTES;

/** Runs `argv` on this process's stdio, byte for byte and with back-pressure. */
export async function runPiped(
  spawner: Pick<Spawner, "spawn">,
  argv: readonly string[],
  watch: OutputSink,
): Promise<number> {
  let moved = 0;
  const { sink, readerGone } = ownOutput((data, stream) => {
    if (moved < BULK_BYTES && (moved += data.length) >= BULK_BYTES) {
      for (const fd of [0, 1]) attempt(() => currentOs().growPipe(fd, CHUNK_BYTES));
    }
    watch(data, stream);
  });
  const file = seekableStdin();
  const process = await spawner.spawn({ argv, stdin: true, countInput: file !== undefined }, sink);
  forwardSignals(process);
  feed(process, file?.read ?? ((buffer) => Deno.stdin.read(buffer))).then(() => process.endInput());
  try {
    return await Promise.race([readerGone, process.exited]);
  } finally {
    file?.consume(process.inputTaken());
  }
}
