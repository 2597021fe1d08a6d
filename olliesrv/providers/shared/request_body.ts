import { isRecord } from "../../../lib/tools/arguments.ts";
import type { AssistantMessage, Message, ToolDeclaration } from "./model.ts";
import { isPlainId } from "./tool_calls.ts";

/** An odd id is replaced by its FNV-1a hash, which is the same in every request. */
function wireId(id: string): string {
  if (isPlainId(id)) return id;
  const hash = new TextEncoder().encode(id).reduce(
    (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n),
    0xcbf29ce484222325n,
  );
  return `call_${hash.toString(16)}`;
}

function tidyReply(message: AssistantMessage, origin: string): AssistantMessage {
  return {
    role: "assistant",
    text: message.text.trim() ? message.text : "",
    calls: message.calls.map((call) => ({
      ...call,
      id: wireId(call.id),
      name: call.name.replace(/[^\w-]/g, "_").slice(0, 64),
    })),
    opaque: message.opaque?.origin === origin ? message.opaque : undefined,
  };
}

/** The conversation as the strictest servers accept it, with only `origin`'s own opaque data. */
export function tidyMessages(messages: readonly Message[], origin: string): Message[] {
  const tidy: Message[] = [];
  for (const message of messages) {
    const blank = message.text.trim() === "";
    const last = tidy.at(-1);
    if (message.role === "tool") {
      const text = blank ? "(no output)" : message.text;
      tidy.push({ ...message, callId: wireId(message.callId), text });
    } else if (message.role === "assistant") {
      if (!blank || message.calls.length > 0) tidy.push(tidyReply(message, origin));
    } else if (!blank && last?.role === "user") {
      // A failed turn leaves two prompts in a row, which many chat templates refuse.
      tidy[tidy.length - 1] = { role: "user", text: `${last.text}\n\n${message.text}` };
    } else if (!blank) tidy.push(message);
  }
  return tidy;
}

export function toolSchema(
  { parameters }: ToolDeclaration,
): { type: "object" } & Record<string, unknown> {
  return { properties: {}, ...parameters, type: "object" };
}

/** Tools as Chat Completions and Ollama declare them. */
export function functionTools(tools: readonly ToolDeclaration[]): { tools?: unknown[] } {
  if (tools.length === 0) return {};
  return {
    tools: tools.map((tool) => ({
      type: "function",
      function: { name: tool.name, description: tool.description, parameters: toolSchema(tool) },
    })),
  };
}

/** A request's body, with lone surrogates replaced, since servers reject them. */
export function wireJson(body: unknown): string {
  const json = JSON.stringify(body);
  // JSON.stringify escapes a surrogate only when it is alone.
  return json.includes("\\ud") ? JSON.stringify(wellFormed(body)) : json;
}

function wellFormed(value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (Array.isArray(value)) return value.map(wellFormed);
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key.toWellFormed(), wellFormed(item)]),
  );
}
