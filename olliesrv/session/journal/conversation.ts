import { sizeOf } from "../../agent/compaction.ts";
import type { PlannedCall } from "../../agent/events.ts";
import type { Message } from "../../providers/shared/model.ts";
import type { JournalRecord, RecordOf } from "./records.ts";

export interface OpenCall extends PlannedCall {
  /** The id that the model knows. A user's `!cmd` has none. */
  readonly callId?: string;
}

/** A moment to come back to. Messages are only ever appended to an array, so it stays true. */
export interface Mark {
  readonly messages: readonly Message[];
  readonly length: number;
  readonly compactedReplies: number;
}

/** Signatures hold only over the prefix that they were made on. */
function withoutOpaque(message: Message): Message {
  if (message.role !== "assistant") return message;
  const { opaque: _, ...rest } = message;
  return rest;
}

/** What the model is sent. Whatever the records, each call in it is followed by one result. */
export class Conversation {
  #messages: Message[] = [];
  /** The size of all the messages. */
  characters = 0;
  /** How many of the model's replies compaction has dropped. */
  compactedReplies = 0;
  /** Calls that have no result yet, by the tool host's id. */
  readonly openCalls = new Map<string, OpenCall>();

  get messages(): readonly Message[] {
    return this.#messages;
  }

  say(text: string): void {
    this.#closeCalls();
    this.#add({ role: "user", text });
  }

  mark(): Mark {
    const { compactedReplies } = this;
    return { messages: this.#messages, length: this.#messages.length, compactedReplies };
  }

  rewind({ messages, length, compactedReplies }: Mark): void {
    this.compactedReplies = compactedReplies;
    this.#replace(messages.slice(0, length));
  }

  apply(record: JournalRecord): void {
    switch (record.type) {
      case "note":
        return this.say(record.text);
      case "assistant": {
        this.#closeCalls();
        const { message, ids } = record;
        // Servers reject an empty message.
        if (message.calls.length > 0 || message.text.trim() !== "") this.#add(message);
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
        return this.#answer(record);
      case "end":
        return this.#closeCalls();
      case "system":
      case "tools":
        return this.#replace(this.#messages.map(withoutOpaque));
      case "compacted": {
        this.compactedReplies +=
          this.#messages.slice(0, record.dropped).filter(({ role }) => role === "assistant").length;
        const tail = this.#messages.slice(record.dropped).map(withoutOpaque);
        return this.#replace([{ role: "user", text: record.text }, ...tail]);
      }
      case "inherited":
        return this.#replace([...record.messages]);
      case "clear":
        this.compactedReplies = 0;
        return this.#replace([]);
    }
  }

  #add(message: Message): void {
    this.#messages.push(message);
    this.characters += sizeOf(message);
  }

  #replace(messages: Message[]): void {
    this.#messages = messages;
    this.characters = messages.reduce((sum, message) => sum + sizeOf(message), 0);
    this.openCalls.clear();
  }

  #answer({ id, text, isError, images }: Omit<RecordOf<"result">, "type">): void {
    const call = this.openCalls.get(id);
    if (!call) return;
    this.openCalls.delete(id);
    this.#add(
      call.callId === undefined
        ? { role: "user", text: `I ran bash ${call.arguments} myself. Its output:\n${text}` }
        : { role: "tool", callId: call.callId, text, isError, ...images && { images } },
    );
  }

  /** Results go missing when a damaged line is deleted. */
  #closeCalls(): void {
    for (const id of this.openCalls.keys()) {
      this.#answer({ id, text: "outcome unknown", isError: true });
    }
  }
}
