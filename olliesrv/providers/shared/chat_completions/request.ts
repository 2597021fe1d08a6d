import * as z from "zod";
import { dataUrl } from "../images.ts";
import type { AssistantMessage, Image, ModelRequest } from "../model.ts";
import { functionTools, normalizeMessages } from "../request_body.ts";

const fields = z.record(z.string(), z.unknown());
/** Fields to send back unchanged: the message's, and each call's by position. */
const opaqueSchema = z.object({ message: fields, calls: z.array(fields) });
export type ChatOpaque = z.infer<typeof opaqueSchema>;

export interface ChatOptions {
  readonly model: string;
  /** Identifies the server and model, so that opaque data goes back only to them. */
  readonly origin: string;
  /** OpenAI has retired `max_tokens`, and many other servers know nothing else. */
  readonly limitField: "max_tokens" | "max_completion_tokens";
  /** True if the model needs `cache_control` marks, as Anthropic's do behind OpenRouter. */
  readonly marksCache?: boolean;
}

type Part = Record<string, unknown>;
type ApiMessage = Part & { role: string; content: string | Part[] | null };

function assistantMessage(message: AssistantMessage): ApiMessage {
  const opaque = message.opaque && opaqueSchema.safeParse(message.opaque.data).data;
  const calls = message.calls.map((call, index) => ({
    ...opaque?.calls[index],
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: call.arguments },
  }));
  return {
    ...opaque?.message,
    role: "assistant",
    content: message.text || null,
    ...calls.length > 0 && { tool_calls: calls },
  };
}

function imageMessage(images: readonly Image[], text: string): ApiMessage {
  const parts = images.map((image) => ({ type: "image_url", image_url: { url: dataUrl(image) } }));
  return { role: "user", content: [...parts, { type: "text", text }] };
}

function apiMessages({ system, messages }: ModelRequest, origin: string): ApiMessage[] {
  const converted: ApiMessage[] = system.trim() ? [{ role: "system", content: system }] : [];
  // A tool result holds only text, so images go in a user message after the last result.
  const images: Image[] = [];
  const flushImages = () => {
    if (images.length > 0) {
      converted.push(imageMessage(images.splice(0), "These are the tools' images."));
    }
  };
  for (const message of normalizeMessages(messages, origin)) {
    if (message.role === "tool") {
      converted.push({ role: "tool", tool_call_id: message.callId, content: message.text });
      images.push(...message.images ?? []);
    } else if (message.role === "assistant") {
      flushImages();
      converted.push(assistantMessage(message));
    } else if (images.length > 0) converted.push(imageMessage(images.splice(0), message.text));
    else converted.push({ role: "user", content: message.text });
  }
  flushImages();
  return converted;
}

function markCache(message: ApiMessage | undefined): void {
  if (!message?.content) return;
  const { content } = message;
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
  message.content = parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } });
}

/** The body of a Chat Completions request, in the form that the strictest servers accept. */
export function chatRequest(request: ModelRequest, options: ChatOptions): unknown {
  const messages = apiMessages(request, options.origin);
  if (options.marksCache) [messages[0], messages.at(-1)].forEach(markCache);
  return {
    model: options.model,
    messages,
    ...functionTools(request.tools),
    stream: true,
    stream_options: { include_usage: true },
    [options.limitField]: request.maxTokens,
    temperature: request.temperature,
  };
}
