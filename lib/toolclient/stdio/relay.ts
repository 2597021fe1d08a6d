/** What a piped command and one on a terminal share: this process's output, input and signals. */
import { attempt } from "../../base/errors.ts";
import { ENDING_SIGNALS, EXIT_BROKEN_PIPE } from "../../cli/exit_codes.ts";
import { untilForeground } from "../../host/processes/own_terminal.ts";
import type { OutputSink, ToolProcess } from "../../protocol/streams/process.ts";
import { CHUNK_BYTES } from "../../protocol/streams/window.ts";

/** `readerGone` settles when the output can no longer be written. `watch` sees it all. */
export function ownOutput(watch: OutputSink): { sink: OutputSink; readerGone: Promise<number> } {
  const gone = Promise.withResolvers<number>();
  gone.promise.catch(() => {});
  const sink: OutputSink = async (data, stream) => {
    watch(data, stream);
    try {
      for (let done = 0; done < data.length;) done += await Deno[stream].write(data.subarray(done));
    } catch (error) {
      if (error instanceof Deno.errors.BrokenPipe) gone.resolve(EXIT_BROKEN_PIPE);
      else gone.reject(error);
    }
  };
  return { sink, readerGone: gone.promise };
}

/** Copies from `read` to the session, until the end of either. */
export async function feed(
  session: ToolProcess,
  read: (buffer: Uint8Array<ArrayBuffer>) => Promise<number | null> | number | null,
): Promise<void> {
  const buffer = new Uint8Array(CHUNK_BYTES);
  let over = false;
  session.exited.catch(() => {}).then(() => over = true);
  try {
    if (Deno.stdin.isTerminal()) await untilForeground();
    for (let count; !over && (count = await read(buffer)) !== null;) {
      await session.write(buffer.subarray(0, count));
    }
  } catch {
    // A closed or unreadable stdin is an empty one.
  }
}

export function listenFor(signal: Deno.Signal, listener: () => void): Disposable {
  attempt(() => Deno.addSignalListener(signal, listener));
  return { [Symbol.dispose]: () => attempt(() => Deno.removeSignalListener(signal, listener)) };
}

/** The command may ignore the first signal, and nobody else can reach it, so a second kills it. */
export function forwardSignals(session: ToolProcess): void {
  let signalled = false;
  for (const signal of ENDING_SIGNALS) {
    listenFor(signal, () => {
      if (signalled) session.killTree().catch(() => {});
      else session.signal(signal);
      signalled = true;
    });
  }
}
