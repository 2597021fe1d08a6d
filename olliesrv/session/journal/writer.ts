import { attempt } from "../../../lib/base/errors.ts";
import { History } from "./history.ts";
import { type Journal, JournalError } from "./journal.ts";
import { type JournalRecord, type RecordOf, recordSchema } from "./records.ts";

/** Streamed text is journaled in pieces this far apart, instead of a line a token. */
const STREAM_INTERVAL_MS = 30;

export interface JournalOwner {
  /** The text without any key that the session knows. */
  redact(text: string): string;
  changed(): void;
}

/** The only way to change a session: a record goes to the journal first, and then takes effect. */
export class JournalWriter {
  readonly history: History;
  readonly #journal: Journal;
  readonly #owner: JournalOwner;
  #streamed: RecordOf<"text" | "reasoning"> | undefined;
  #streamTimer: ReturnType<typeof setTimeout> | undefined;
  #closed = false;

  /** Loads the journal. `onLoad` sees the history as soon as there is one, even if loading fails. */
  constructor(journal: Journal, owner: JournalOwner, onLoad?: (history: History) => void) {
    this.#journal = journal;
    this.#owner = owner;
    let history!: History;
    const torn = journal.replay((append) => {
      if (append.type !== "session") return history.apply(append);
      history = new History(append);
      onLoad?.(history);
    });
    this.history = history;
    if (torn === 0) return;
    const text = `dropped a half-written record (${torn} bytes) from the end of the journal`;
    // On a full disk the session can still be read.
    attempt(() => this.append({ type: "notice", text }));
  }

  /** Throws `JournalError`, and then has had no effect. */
  append(append: JournalRecord): void {
    if (this.#closed) throw new JournalError("the session is closed");
    this.#flushStream();
    this.#write(append);
  }

  stream(piece: RecordOf<"text" | "reasoning">): void {
    if (this.#closed) return;
    if (this.#streamed?.type !== piece.type) this.#flushStream();
    this.#streamed = { type: piece.type, text: (this.#streamed?.text ?? "") + piece.text };
    this.#streamTimer ??= setTimeout(() => this.#flushStream(), STREAM_INTERVAL_MS);
  }

  sync(): Promise<void> {
    return this.#journal.sync();
  }

  /** Takes no more records. Whatever is unfinished is left for recovery. */
  close(): void {
    this.#flushStream();
    this.#closed = true;
  }

  #flushStream(): void {
    const piece = this.#streamed;
    clearTimeout(this.#streamTimer);
    this.#streamed = this.#streamTimer = undefined;
    // The whole reply follows in a record of its own, whose failure is reported.
    if (piece) attempt(() => this.#write(piece));
  }

  #write(append: JournalRecord): void {
    const json = JSON.stringify(
      append,
      (_key, value) => typeof value === "string" ? this.#owner.redact(value) : value,
    );
    // Parsed as a restart will parse it, so that both derive the same bytes.
    const stored = recordSchema.parse(JSON.parse(json));
    this.#journal.append(stored);
    this.history.apply(stored);
    this.#owner.changed();
  }
}
