/** Relays this process's output, input and signals, for both piped and terminal commands. */
import { attempt } from "../../base/errors.ts";
import { ENDING_SIGNALS, EXIT_BROKEN_PIPE } from "../../cli/exit_codes.ts";
import { untilForeground } from "../../host/processes/own_terminal.ts";
import type { OutputSink, ToolProcess } from "../../protocol/streams/process.ts";
import { CHUNK_BYTES } from "../../protocol/streams/window.ts";

/** A sink to our stdout and stderr, and to `watch`. `readerGone` settles if a write fails. */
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

/** Copies from `read` to the process's stdin, until EOF or the process's exit. */
export async function feed(
  process: ToolProcess,
  read: (buffer: Uint8Array<ArrayBuffer>) => Promise<number | null> | number | null,
): Promise<void> {
  const buffer = new Uint8Array(CHUNK_BYTES);
  let over = false;
  process.exited.catch(() => {}).then(() => over = true);
  try {
    if (Deno.stdin.isTerminal()) await untilForeground();
    for (let count; !over && (count = await read(buffer)) !== null;) {
      await process.write(buffer.subarray(0, count));
    }
  } catch {
    // Treat a closed or unreadable stdin as empty.
  }
}

export function listenFor(signal: Deno.Signal, listener: () => void): Disposable {
  attempt(() => Deno.addSignalListener(signal, listener));
  return { [Symbol.dispose]: () => attempt(() => Deno.removeSignalListener(signal, listener)) };
}

/** Forwards the first signal. A second kills the command, which may have ignored the first. */
export function forwardSignals(process: ToolProcess): void {
  let signalled = false;
  for (const signal of ENDING_SIGNALS) {
    listenFor(signal, () => {
      if (signalled) process.killTree().catch(() => {});
      else process.signal(signal);
      signalled = true;
    });
  }
}
