import { Failure } from "./errors.ts";

const MAX_STREAM_CHARACTERS = 256 * 1024 * 1024;

/** A body's lines, the last one even without its end. */
export async function* bodyLines({ body }: Response): AsyncGenerator<string> {
  let partial = "";
  let received = 0;
  // A TextDecoderStream would cost about as much as the rest of a short request.
  const decoder = new TextDecoder();
  for await (const bytes of body ?? []) {
    const text = decoder.decode(bytes, { stream: true });
    received += text.length;
    if (received > MAX_STREAM_CHARACTERS) throw new Failure("the reply ran past 256 MiB");
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) yield line.replace(/\r$/, "");
  }
  yield (partial + decoder.decode()).replace(/\r$/, "");
}

/** The data of each server-sent event. One that the stream's end cuts short is still given. */
export async function* serverEvents(response: Response): AsyncGenerator<string> {
  const data: string[] = [];
  for await (const line of bodyLines(response)) {
    if (line.startsWith("data:")) data.push(line.slice(5).trimStart());
    // Some builds of llama.cpp report a failure in a field of their own.
    else if (line.startsWith("error:")) data.push(`{"error":${line.slice(6)}}`);
    else if (line === "") {
      const event = data.splice(0).join("\n");
      if (event) yield event;
    }
  }
  if (data.some(Boolean)) yield data.join("\n");
}
