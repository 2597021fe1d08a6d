import { Failure } from "./failures.ts";

const MAX_STREAM_CHARACTERS = 256 * 1024 * 1024;

/** The data of each server-sent event. One that the stream's end cuts short is still given. */
export async function* serverEvents(body: ReadableStream<BufferSource>): AsyncGenerator<string> {
  let partial = "";
  let data: string[] = [];
  let received = 0;
  function* take(lines: string[]): Generator<string> {
    for (const line of lines.map((line) => line.replace(/\r$/, ""))) {
      if (line.startsWith("data:")) data.push(line.slice(5).trimStart());
      // Some builds of llama.cpp report a failure in a field of their own.
      else if (line.startsWith("error:")) data.push(`{"error":${line.slice(6)}}`);
      else if (line === "") {
        const event = data.join("\n");
        data = [];
        if (event) yield event;
      }
    }
  }
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    received += text.length;
    if (received > MAX_STREAM_CHARACTERS) throw new Failure("the reply ran past 256 MiB");
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    yield* take(lines);
  }
  yield* take([partial, ""]);
}
