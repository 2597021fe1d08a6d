import { attempt } from "../../../lib/base/errors.ts";
import type { History } from "./history.ts";
import type { Journal } from "./journal.ts";
import type { Summary } from "./records.ts";
import { type JournalOwner, JournalWriter } from "./writer.ts";

const UNLOAD_AFTER_MS = 5 * 60_000;

/** Holds a session's history in memory only while it is in use, and its summary otherwise. */
export class LazyJournalWriter {
  #summary: Summary;
  #writer: JournalWriter | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly journal: Journal,
    summary: Summary,
    private readonly owner: JournalOwner & { unloaded(): void },
    private readonly unloadAfterMs = UNLOAD_AFTER_MS,
  ) {
    this.#summary = summary;
  }

  get loaded(): JournalWriter | undefined {
    return this.#writer;
  }

  get summary(): Summary {
    return this.#writer?.history.summary ?? this.#summary;
  }

  /** Throws `JournalError`. If no summary was known, takes one from the records that did load. */
  load(): JournalWriter {
    let partial: History | undefined;
    try {
      return this.#writer ??= new JournalWriter(
        this.journal,
        this.owner,
        (begun) => partial = begun,
      );
    } catch (error) {
      if (partial && this.#summary.cwd === "") this.#summary = partial.summary;
      throw error;
    }
  }

  /** Keeps the history in memory until the next `release`. */
  retain(): void {
    clearTimeout(this.#timer);
  }

  /** Appends a summary, so that the next start need not replay the journal, and unloads later. */
  release(): void {
    const writer = this.load();
    const { summary, summarized } = writer.history;
    if (!summarized) attempt(() => writer.append({ type: "summary", ...summary }));
    this.#unloadLater();
  }

  close(): void {
    this.retain();
    this.#writer?.close();
  }

  /** A separate method: a fired timer still retains its scope, which must not hold the writer. */
  #unloadLater(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#summary = this.summary;
      this.#writer = undefined;
      this.owner.unloaded();
    }, this.unloadAfterMs);
    Deno.unrefTimer(this.#timer);
  }
}
