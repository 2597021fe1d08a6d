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

  /** Throws `JournalError`. A journal with no summary is then listed by what could be read of it. */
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

  /** Stays loaded until the next `rest`. */
  keep(): void {
    clearTimeout(this.#timer);
  }

  /** Leaves a summary as the last line, so that the next start need not load this journal. */
  rest(): void {
    const writer = this.load();
    const { summary, summarized } = writer.history;
    if (!summarized) attempt(() => writer.append({ type: "summary", ...summary }));
    this.#unloadLater();
  }

  close(): void {
    this.keep();
    this.#writer?.close();
  }

  /** A timer keeps its callback's scope even once it has fired, so no writer may be in this one. */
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
