import { withAllowed } from "../../lib/sandbox/flags.ts";
import type { SandboxRequest } from "../../lib/sandbox/policy.ts";
import type { EndedTurn } from "../notify/message.ts";
import { Chat } from "./chat.ts";
import { Conversation } from "./conversation.ts";
import { GrowingText } from "./growing_text.ts";
import { Meter } from "./meter.ts";
import type { JournalRecord, RecordOf, Settings, Summary } from "./records.ts";
import type { SessionEvent } from "./session_event.ts";

/** All that derives from a journal. The same `apply` serves a live session and a restart. */
export class History {
  name: string;
  request: SandboxRequest;
  settings: Settings;
  readonly conversation = new Conversation();
  readonly chat = new Chat();
  readonly events = new GrowingText();
  readonly meter = new Meter();
  /** Prompts that have not started, by turn, oldest first. */
  readonly queue = new Map<number, string>();
  nextTurn = 1;
  /** A turn that has started and not ended. */
  openTurn: number | undefined;
  #startedAt: number | undefined;
  lastTurn: EndedTurn | undefined;
  /** Why the last turn failed, if it did. */
  lastError: string | undefined;
  reply = "";
  plan = "";
  system: string | undefined;
  /** What the model was last told of its tools' surroundings. */
  environment: string | undefined;
  /** The notes on its sandbox that the user has had. */
  readonly toldNotes = new Set<string>();
  /** Commands whose remote host has yet to confirm their stop. */
  readonly owedStops = new Set<string>();
  hadSandbox = false;
  lentNames: readonly string[] = [];
  /** The last record is a summary. */
  summarized = false;

  constructor(header: RecordOf<"session">) {
    this.name = header.name;
    this.request = header.request;
    this.settings = header.settings;
  }

  get hasWork(): boolean {
    return this.openTurn !== undefined || this.queue.size > 0;
  }

  get summary(): Summary {
    const { cwd, remote } = this.request;
    return { name: this.name, cwd, settings: this.settings, ...remote && { remote } };
  }

  apply(record: JournalRecord): void {
    this.summarized = record.type === "summary";
    this.conversation.apply(record);
    const event = this.#eventOf(record);
    this.#update(record);
    if (!event) return;
    this.events.append(`${JSON.stringify(event)}\n`);
    this.chat.show(event);
  }

  #update(record: JournalRecord): void {
    switch (record.type) {
      case "rename":
        this.name = record.name;
        break;
      case "settings":
        this.settings = record.settings;
        break;
      case "cwd":
        this.request = { ...this.request, cwd: record.cwd };
        break;
      case "allow":
        this.request = { ...this.request, policy: withAllowed(this.request.policy, [record.host]) };
        break;
      case "sandbox":
        this.hadSandbox = true;
        for (const note of record.notes ?? []) this.toldNotes.add(note);
        break;
      case "plan":
      case "system":
      case "environment":
        this[record.type] = record.text;
        break;
      case "lent":
        this.lentNames = record.names;
        break;
      case "stopOwed":
        this.owedStops.add(record.id);
        break;
      case "stopDelivered":
        this.owedStops.delete(record.id);
        break;
      case "prompt":
        this.queue.set(record.turn, record.text);
        this.nextTurn = record.turn + 1;
        break;
      case "withdrawn":
        this.queue.delete(record.turn);
        break;
      case "start": {
        const text = this.queue.get(record.turn);
        if (text && !text.startsWith("!")) this.conversation.say(text);
        this.queue.delete(record.turn);
        this.openTurn = record.turn;
        this.#startedAt = record.at;
        this.meter.startTurn();
        break;
      }
      case "assistant":
        this.meter.count(record.usage);
        break;
      case "clear":
        this.meter.contextTokens = 0;
        break;
      case "end":
        // Its start may have been on a damaged line, and a prompt must not run twice.
        this.queue.delete(record.turn);
        this.openTurn = undefined;
        this.lastTurn = { ...record, tookMs: record.at - (this.#startedAt ?? record.at) };
        this.lastError = record.error;
        this.reply = record.reply ?? this.reply;
    }
  }

  #eventOf(record: JournalRecord): SessionEvent | undefined {
    switch (record.type) {
      case "session":
      case "summary":
      case "rename":
      case "settings":
      case "cwd":
      case "plan":
      case "system":
      case "environment":
      case "lent":
      case "stopOwed":
      case "stopDelivered":
      case "command":
        return undefined;
      case "start":
        return { ...record, text: this.queue.get(record.turn) ?? "" };
      case "assistant":
        return { type: "assistant", text: record.message.text, usage: record.usage };
      case "call": {
        const call = this.conversation.openCalls.get(record.id);
        return call && { type: "call", id: call.id, name: call.name, arguments: call.arguments };
      }
      default:
        return record;
    }
  }
}
