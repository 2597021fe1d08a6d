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
  /** The model's latest text. Printed only if a call follows, since it may be the final reply. */
  #text = "";
  #summary = "";
  /** The flags that would have granted what was refused, each with its value. */
  readonly wanted = new Map<string, readonly [flag: string, value: string]>();

  /** True if another client queued a prompt during this turn. */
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
        for (const flag of ["allow", "read", "write", "fetch", "push"] as const) {
          if (event[flag] !== undefined) {
            this.wanted.set(`${flag} ${event[flag]}`, [flag, event[flag]]);
          }
        }
        return [`:: ${event.text}`];
      case "prompt":
        this.shared = true;
        return [];
      case "allow":
        this.wanted.delete(`allow ${event.host}`);
        return [];
      case "grant":
        this.wanted.delete(`${event.access} ${event.path}`);
        return [];
      case "git":
        this.wanted.delete(`${event.access} ${event.target}`);
        return [];
      case "assistant":
        this.#text = event.text.trim();
        return [];
      case "call": {
        const pending = this.#text ? [`assistant: ${this.#text.replaceAll("\n", "\n  ")}`] : [];
        this.#text = "";
        return this.isCommand ? [] : [...pending, describeCall(event)];
      }
      case "result": {
        if (!event.isError || this.isCommand) return [];
        // Denials are left out here, since each has its own event.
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
