import type { Client } from "../../../lib/9p/client/client.ts";
import type { RemoteFile } from "../../../lib/9p/client/remote_file.ts";
import { eventsBefore, eventsFrom } from "../../client/events.ts";
import { openQuestions } from "../../client/asks.ts";
import type { Question, SessionEvent } from "../../session/journal/events.ts";

/** Reads and writes a session's files, even after another client renames the session. */
export class ServedSession {
  readonly #folder: RemoteFile;
  readonly #events: RemoteFile;

  constructor(private readonly client: Client, public name: string) {
    this.#folder = client.file(["s", name]);
    this.#events = client.file(["s", name, "events"]);
  }

  async read(file: string): Promise<string> {
    return await this.client.readText(await this.#path(file));
  }

  /** Returns the turn's number, or undefined if `text` is a verb. */
  async submit(text: string): Promise<number | undefined> {
    return JSON.parse(await this.client.request(await this.#path("submit"), text)).turn;
  }

  /** The events so far, and those to come. */
  async follow(): Promise<{ past: SessionEvent[]; coming: AsyncIterable<SessionEvent> }> {
    const length = Number((await this.#events.stat()).length);
    const past = await eventsBefore(this.#events, length);
    return { past, coming: eventsFrom(this.#events, length) };
  }

  /** While this is followed, the session's questions wait for an answer. */
  async questions(): Promise<AsyncIterable<Question[]>> {
    const asks = this.client.file(["s", this.name, "asks"]);
    await asks.ready;
    return openQuestions(asks);
  }

  async #path(file: string): Promise<string[]> {
    this.name = (await this.#folder.stat()).name;
    return ["s", this.name, file];
  }
}
