import { attempt } from "../../lib/host/errors.ts";
import type { ExecSession, OutputSink, Ref, Substrate } from "../../lib/sandbox/contract.ts";
import { CHUNK_BYTES } from "../../lib/sandbox/link/messages.ts";

const FORWARDED_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
const EXIT_BROKEN_PIPE = 141;

async function feedStdin(session: ExecSession): Promise<void> {
  const buffer = new Uint8Array(CHUNK_BYTES);
  try {
    for (let count; (count = await Deno.stdin.read(buffer)) !== null;) {
      await session.write(buffer.subarray(0, count));
    }
  } catch {
    // A closed or unreadable stdin is an empty one.
  }
  session.endInput();
}

/** Runs `argv` on this process's stdio, byte for byte and with back-pressure. */
export async function runPiped(substrate: Substrate, ref: Ref, argv: string[]): Promise<number> {
  const readerGone = Promise.withResolvers<number>();
  const sink: OutputSink = async (data, stream) => {
    try {
      for (let done = 0; done < data.length;) done += await Deno[stream].write(data.subarray(done));
    } catch (error) {
      if (error instanceof Deno.errors.BrokenPipe) readerGone.resolve(EXIT_BROKEN_PIPE);
      else readerGone.reject(error);
    }
  };
  readerGone.promise.catch(() => {});
  const session = await substrate.execStream(ref, { argv, stdin: true }, sink);
  let signalled = false;
  for (const signal of FORWARDED_SIGNALS) {
    attempt(() =>
      Deno.addSignalListener(signal, () => {
        // The command may ignore the first, and nobody else can reach it.
        if (signalled) session.killTree();
        else session.signal(signal);
        signalled = true;
      })
    );
  }
  feedStdin(session);
  return await Promise.race([readerGone.promise, session.exited]);
}
