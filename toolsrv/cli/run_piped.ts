import { feed, forwardSignals, ownOutput } from "../../lib/cli/relay.ts";
import { attempt } from "../../lib/host/errors.ts";
import { currentOs } from "../../lib/host/os.ts";
import type { OutputSink } from "../../lib/sandbox/contract.ts";
import { CHUNK_BYTES } from "../../lib/sandbox/link/messages.ts";
import type { Streams } from "../../lib/toolclient/workspace.ts";
import { seekableStdin } from "./run_stdin.ts";

/** Past this much output, larger pipes pay for themselves. */
const BULK_BYTES = 4 * CHUNK_BYTES;

/** Runs `argv` on this process's stdio, byte for byte and with back-pressure. */
export async function runPiped(
  streams: Pick<Streams, "spawn">,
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
  const session = await streams.spawn({ argv, stdin: true, countInput: file !== undefined }, sink);
  forwardSignals(session);
  feed(session, file?.read ?? ((buffer) => Deno.stdin.read(buffer))).then(() => session.endInput());
  try {
    return await Promise.race([readerGone, session.exited]);
  } finally {
    file?.consume(session.inputTaken());
  }
}
