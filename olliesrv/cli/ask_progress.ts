import { clip, describeCall, describeRetry, type SessionEvent } from "../session/session_event.ts";

/** Turns one turn's events into lines for stderr. */
export class Progress {
  /** The model's last words, shown only once it is clear that they are not its answer. */
  #aside = "";

  constructor(readonly isCommand: boolean) {}

  linesFor(event: SessionEvent): string[] {
    switch (event.type) {
      case "sandbox":
        return event.shortfalls.length > 0 ? [`:: ${event.summary}`] : [];
      case "assistant":
        this.#aside = event.text.trim();
        return [];
      case "call": {
        const aside = this.#aside ? [`assistant: ${this.#aside.replaceAll("\n", "\n  ")}`] : [];
        this.#aside = "";
        return this.isCommand ? [] : [...aside, describeCall(event)];
      }
      case "result": {
        if (!event.isError || this.isCommand) return [];
        return event.text.trimEnd().split("\n").slice(-3).map((line) => `  ${clip(line, 300)}`);
      }
      case "retry":
        return [`:: ${describeRetry(event)}`];
      case "notice":
        return [`:: ${event.text}`];
      default:
        return [];
    }
  }
}
