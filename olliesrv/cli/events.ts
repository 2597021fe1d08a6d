import type { RemoteFile } from "../../lib/9p/remote_file.ts";
import type { SessionEvent } from "../session/session_event.ts";

/** The lines of an open `events` file, until its session ends. */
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
