import { attempt } from "../../../lib/base/errors.ts";
import type { History } from "./history.ts";
import type { Journal } from "./journal.ts";
import { Recorder, type RecorderOwner } from "./writer.ts";
import type { Summary } from "./records.ts";

const UNLOAD_AFTER_MS = 5 * 60_000;

/** Holds a session's history in memory only while it is in use, and its summary otherwise. */
export class LazyRecorder {
  #summary: Summary;
  #recorder: Recorder | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly journal: Journal,
    summary: Summary,
    private readonly owner: RecorderOwner & { unloaded(): void },
    private readonly unloadAfterMs = UNLOAD_AFTER_MS,
  ) {
    this.#summary = summary;
  }

  get loaded(): Recorder | undefined {
    return this.#recorder;
  }

  get summary(): Summary {
    return this.#recorder?.history.summary ?? this.#summary;
  }

  /** Throws `JournalError`. A journal with no summary is then listed by what could be read of it. */
  load(): Recorder {
    let partial: History | undefined;
    try {
      return this.#recorder ??= new Recorder(this.journal, this.owner, (begun) => partial = begun);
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
    const recorder = this.load();
    const { summary, summarized } = recorder.history;
    if (!summarized) attempt(() => recorder.record({ type: "summary", ...summary }));
    this.#unloadLater();
  }

  close(): void {
    this.keep();
    this.#recorder?.close();
  }

  /** A timer keeps its callback's scope even once it has fired, so no recorder may be in this one. */
  #unloadLater(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#summary = this.summary;
      this.#recorder = undefined;
      this.owner.unloaded();
    }, this.unloadAfterMs);
    Deno.unrefTimer(this.#timer);
  }
}
