import { attempt } from "../../lib/base/errors.ts";
import { readEach, type Socket, writeAll } from "../../lib/base/sockets.ts";
import type { OutputSink, ToolProcess } from "../../lib/protocol/streams/process.ts";

/** Adapts a socket to `ToolProcess`, so that a stream file can carry it. */
export function portProcess(server: Socket, sink: OutputSink): ToolProcess {
  const inputEnded = Promise.withResolvers<void>();
  const drop = (): void => {
    attempt(() => server.close());
    inputEnded.resolve();
  };
  const exited = readEach(server, (data) => sink(data, "stdout")).catch(drop).then(() => 0);
  let written = Promise.resolve();
  return {
    exited,
    outputEnded: Promise.all([exited, inputEnded.promise]).then(drop),
    write: (data) => written = written.then(() => writeAll(server, data)).catch(inputEnded.resolve),
    endInput: () => void written.then(() => server.closeWrite()).then(inputEnded.resolve, drop),
    inputTaken: () => 0,
    signal() {},
    killTree: () => Promise.resolve(drop()),
  };
}
