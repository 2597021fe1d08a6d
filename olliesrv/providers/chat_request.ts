import * as z from "zod";
import type { AssistantMessage, Message, ModelRequest } from "./model.ts";
import { isPlainId, isRecord } from "./tool_calls.ts";

const fields = z.record(z.string(), z.unknown());
/** Fields that go back unchanged: on the message, and on each of its calls by position. */
const opaqueSchema = z.object({ message: fields, calls: z.array(fields) });
export type ChatOpaque = z.infer<typeof opaqueSchema>;

export interface ChatTarget {
  readonly model: string;
  /** Names the server and the model, for opaque data. */
  readonly origin: string;
  /** OpenAI has retired `max_tokens`, and many other servers know nothing else. */
  readonly limitField: "max_tokens" | "max_completion_tokens";
}

type WireMessage = Record<string, unknown> & { role: string; content: string | null };

/** An odd id is replaced by its FNV-1a hash, which is the same in every request. */
function wireId(id: string): string {
  if (isPlainId(id)) return id;
  const hash = new TextEncoder().encode(id).reduce(
    (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n),
    0xcbf29ce484222325n,
  );
  return `call_${hash.toString(16)}`;
}

function assistantMessage(message: AssistantMessage, origin: string): WireMessage | undefined {
  const content = message.text.trim() ? message.text : null;
  if (content === null && message.calls.length === 0) return undefined;
  const opaque = message.opaque?.origin === origin
    ? opaqueSchema.safeParse(message.opaque.data).data
    : undefined;
  const calls = message.calls.map((call, index) => ({
    ...opaque?.calls[index],
    id: wireId(call.id),
    type: "function",
    function: {
      name: call.name.replace(/[^\w-]/g, "_").slice(0, 64),
      arguments: call.arguments,
    },
  }));
  return {
    ...opaque?.message,
    role: "assistant",
    content,
    ...calls.length > 0 && { tool_calls: calls },
  };
}

function wireMessage(message: Message, origin: string): WireMessage | undefined {
  if (message.role === "assistant") return assistantMessage(message, origin);
  const content = message.text.trim() ? message.text : undefined;
  if (message.role === "user") return content ? { role: "user", content } : undefined;
  return { role: "tool", tool_call_id: wireId(message.callId), content: content ?? "(no output)" };
}

function wireMessages({ system, messages }: ModelRequest, origin: string): WireMessage[] {
  const wire: WireMessage[] = system.trim() ? [{ role: "system", content: system }] : [];
  for (const message of messages) {
    const next = wireMessage(message, origin);
    const last = wire.at(-1);
    // A failed turn leaves two prompts in a row, which many chat templates refuse.
    if (next?.role === "user" && last?.role === "user") last.content += `\n\n${next.content}`;
    else if (next) wire.push(next);
  }
  return wire;
}

function wellFormed(value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (Array.isArray(value)) return value.map(wellFormed);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, wellFormed(item)]));
}

/** The body of a Chat Completions request, in the form that the strictest servers accept. */
export function chatRequest(request: ModelRequest, target: ChatTarget): unknown {
  const tools = request.tools.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters: { type: "object", properties: {}, ...parameters } },
  }));
  return wellFormed({
    model: target.model,
    messages: wireMessages(request, target.origin),
    ...tools.length > 0 && { tools },
    stream: true,
    stream_options: { include_usage: true },
    [target.limitField]: request.maxTokens,
    temperature: request.temperature,
  });
}
