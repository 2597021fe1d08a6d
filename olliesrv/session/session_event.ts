import type { Usage } from "../providers/model.ts";
import type { RecordOf } from "./records.ts";

/** A line of a session's `events` file. */
export type SessionEvent =
  | RecordOf<
    | "prompt"
    | "withdrawn"
    | "sandbox"
    | "allow"
    | "denial"
    | "text"
    | "reasoning"
    | "retry"
    | "result"
    | "note"
    | "notice"
    | "error"
    | "clear"
    | "end"
  >
  | { type: "start"; turn: number; text: string; at: number }
  | { type: "assistant"; text: string; usage: Usage }
  | { type: "call"; id: string; name: string; arguments: string };

/** At most `limit` UTF-16 units of `text`, and a mark where more followed. */
export function clip(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit).toWellFormed()}…` : text;
}

/** A call on one line, for people. */
export function describeCall(call: { name: string; arguments: string }): string {
  return `-> ${clip(call.name, 100)}(${clip(call.arguments, 400)})`.replace(/[\r\n]\s*/g, " ");
}

export function describeRetry({ reason, delayMs }: RecordOf<"retry">): string {
  return `${reason}; trying again in ${Math.ceil(delayMs / 1000)} s`;
}
