import type { RemoteFile } from "../../lib/9p/client/remote_file.ts";
import type { Question } from "../session/journal/events.ts";

/** Yields the open questions of an open `asks` file each time they change, until the session ends. */
export async function* openQuestions(file: RemoteFile): AsyncGenerator<Question[]> {
  for (let last = "";;) {
    const text = await file.readText();
    if (text === last) return;
    yield (last = text).split("\n").slice(0, -1).map((line) => JSON.parse(line));
  }
}
