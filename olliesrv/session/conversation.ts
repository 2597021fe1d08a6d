import type { PlannedCall } from "../agent/events.ts";
import type { Message } from "../providers/model.ts";
import type { JournalRecord } from "./records.ts";

export interface OpenCall extends PlannedCall {
  /** The id that the model knows. A user's `!cmd` has none. */
  readonly callId?: string;
}

/** What the model is sent. Whatever the records, each call in it is followed by one result. */
export class Conversation {
  messages: Message[] = [];
  /** Calls that have no result yet, by the tool host's id. */
  readonly openCalls = new Map<string, OpenCall>();

  say(text: string): void {
    this.#closeCalls();
    this.messages.push({ role: "user", text });
  }

  apply(record: JournalRecord): void {
    switch (record.type) {
      case "note":
        return this.say(record.text);
      case "assistant": {
        this.#closeCalls();
        const { message, ids } = record;
        // Servers reject an empty message.
        if (message.calls.length > 0 || message.text.trim() !== "") this.messages.push(message);
        message.calls.forEach((call, index) => {
          const id = ids[index] ?? call.id;
          this.openCalls.set(id, { ...call, id, callId: call.id });
        });
        return;
      }
      case "command": {
        const { id, command } = record;
        this.openCalls.set(id, { id, name: "bash", arguments: JSON.stringify({ command }) });
        return;
      }
      case "result":
        return this.#answer(record.id, record.text, record.isError);
      case "end":
        return this.#closeCalls();
      case "clear":
        this.messages = [];
        return this.openCalls.clear();
    }
  }

  #answer(id: string, text: string, isError: boolean): void {
    const call = this.openCalls.get(id);
    if (!call) return;
    this.openCalls.delete(id);
    this.messages.push(
      call.callId === undefined
        ? { role: "user", text: `I ran bash ${call.arguments} myself. Its output:\n${text}` }
        : { role: "tool", callId: call.callId, text, isError },
    );
  }

  /** Results go missing when a damaged line is deleted. */
  #closeCalls(): void {
    for (const id of this.openCalls.keys()) this.#answer(id, "outcome unknown", true);
  }
}
