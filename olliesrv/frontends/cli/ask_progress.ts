import { clip } from "../../../lib/base/terminal_text.ts";
import { DENIES } from "../../../lib/protocol/report_text.ts";
import {
  describeCall,
  describeRetry,
  sandboxNews,
  type SessionEvent,
} from "../../session/journal/events.ts";

const DENIAL_NOTE = new RegExp(`^\\[(a guess:|the sandbox refused) |${DENIES} (reading|writing) `);

/** Turns one turn's events into lines for stderr. */
export class Progress {
  /** The model's last words, shown only once it is clear that they are not its answer. */
  #aside = "";
  #summary = "";
  /** The allowlist entries that would have let refused connections through. */
  readonly wantedHosts = new Set<string>();

  /** Another client queued a prompt meanwhile. */
  shared = false;

  constructor(readonly isCommand: boolean) {}

  linesFor(event: SessionEvent): string[] {
    switch (event.type) {
      case "sandbox": {
        const news = sandboxNews(event, this.#summary);
        this.#summary = event.summary;
        return news.map((line) => `:: ${line}`);
      }
      case "denial":
        if (event.allow !== undefined) this.wantedHosts.add(event.allow);
        return [`:: ${event.text}`];
      case "prompt":
        this.shared = true;
        return [];
      case "allow":
        this.wantedHosts.delete(event.host);
        return [];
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
        // A denial follows as an event of its own.
        return event.text.trimEnd().split("\n").filter((line) => !DENIAL_NOTE.test(line)).slice(-3)
          .map((line) => `  ${clip(line, 300)}`);
      }
      case "retry":
        return [`:: ${describeRetry(event)}`];
      case "compacted":
        return [":: compacted the conversation"];
      case "notice":
        return [`:: ${event.text}`];
      default:
        return [];
    }
  }
}
