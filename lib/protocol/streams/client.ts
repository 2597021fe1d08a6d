import type { RemoteFile } from "../../9p/client/remote_file.ts";
import { ignore, messageOf } from "../../base/errors.ts";
import { encodeFrame, FrameDecoder } from "../../base/frames.ts";
import { parseOrThrow } from "../../base/schemas.ts";
import { SandboxLost } from "../errors.ts";
import { errorFromWire } from "../wire_error.ts";
import { eventSchema } from "./messages.ts";
import type { OutputSink, Terminal } from "./process.ts";
import { RemoteProcess } from "./remote_process.ts";
import { CHUNK_BYTES } from "./window.ts";

/**
 * Starts a process through a stream file, and closes the file when it ends. Only a terminal may be
 * resized or closed. `signal` aborts the start, or later the stream.
 */
export function openStream(
  file: RemoteFile,
  args: object,
  sink: OutputSink,
  signal?: AbortSignal,
): Promise<Terminal> {
  const opened = Promise.withResolvers<Terminal>();
  const kills: (() => void)[] = [];
  // A failed write ends the stream, which the read loop reports.
  const send = (request: object, body?: Uint8Array): void =>
    void file.write(encodeFrame(request, body)).catch(ignore);
  const stream: RemoteProcess = new RemoteProcess({
    send,
    killTree: () =>
      new Promise((resolve) => {
        if (stream.ended) return resolve();
        kills.push(resolve);
        send({ op: "killTree" });
      }),
  }, sink);

  let written = Promise.resolve();
  const terminal: Terminal = {
    ...stream.handle(),
    write(data) {
      const copy = data.slice();
      return written = written.then(async () => {
        for (let at = 0; at < copy.length; at += CHUNK_BYTES) {
          await stream.write(copy.subarray(at, at + CHUNK_BYTES));
        }
      });
    },
    endInput: () => void written.then(() => stream.endInput()),
    resize: (size) => stream.request({ op: "resize", size }),
    close: () => stream.request({ op: "close" }),
  };

  async function readEvents(): Promise<void> {
    const decoder = new FrameDecoder();
    for await (const chunk of file.chunks(0, { signal })) {
      for (const { header, body } of decoder.push(chunk)) {
        const event = parseOrThrow(eventSchema, header, "a stream's frame");
        if (event.op === "failed") throw errorFromWire(event.error);
        if (event.op === "opened") opened.resolve({ ...terminal, recording: event.recording });
        else if (event.op === "killed") kills.shift()?.();
        else stream.receive(event, body);
        if (stream.ended) return;
      }
    }
    throw new SandboxLost("the stream was cut short");
  }

  send({ op: "open", args });
  readEvents().catch((error) => {
    opened.reject(error);
    stream.close(messageOf(error));
  }).finally(() => {
    file[Symbol.dispose]();
    for (const killed of kills) killed();
  });
  return opened.promise;
}
