import type { RemoteFile } from "../../lib/9p/client/remote_file.ts";
import { ByteBuffer, toText } from "../../lib/base/bytes.ts";
import type { SessionEvent } from "../session/journal/events.ts";

/** Parses the first `length` bytes of an open `events` file. Never waits for more. */
export async function eventsBefore(file: RemoteFile, length: number): Promise<SessionEvent[]> {
  const bytes = new ByteBuffer();
  while (bytes.length < length) {
    const data = await file.read(bytes.length, { count: length - bytes.length });
    if (data.length === 0) break;
    bytes.write(data);
  }
  return toText(bytes.bytes).split("\n").slice(0, -1).map((line) => JSON.parse(line));
}

/** Yields the events of an open `events` file from `offset`, until the session ends. */
export async function* eventsFrom(file: RemoteFile, offset: number): AsyncGenerator<SessionEvent> {
  const decoder = new TextDecoder();
  let partial = "";
  for await (const chunk of file.chunks(offset)) {
    const [first, ...more] = decoder.decode(chunk, { stream: true }).split("\n");
    const lines = [partial + first, ...more];
    partial = lines.pop()!;
    for (const line of lines) yield JSON.parse(line);
  }
}
