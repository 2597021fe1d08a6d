import * as z from "zod";
import { dataUrl } from "../images.ts";
import type { AssistantMessage, Image, ModelRequest } from "../model.ts";
import { functionTools, tidyMessages } from "../request_body.ts";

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
  /** The model caches only up to a mark, as Anthropic's do behind OpenRouter. */
  readonly marksCache?: boolean;
}

type Part = Record<string, unknown>;
type WireMessage = Part & { role: string; content: string | Part[] | null };

function assistantMessage(message: AssistantMessage): WireMessage {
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

function imageMessage(images: readonly Image[], text: string): WireMessage {
  const parts = images.map((image) => ({ type: "image_url", image_url: { url: dataUrl(image) } }));
  return { role: "user", content: [...parts, { type: "text", text }] };
}

function wireMessages({ system, messages }: ModelRequest, origin: string): WireMessage[] {
  const wire: WireMessage[] = system.trim() ? [{ role: "system", content: system }] : [];
  // A result can hold only text, so its images follow the round's last result.
  const images: Image[] = [];
  const showImages = () => {
    if (images.length > 0) {
      wire.push(imageMessage(images.splice(0), "These are the tools' images."));
    }
  };
  for (const message of tidyMessages(messages, origin)) {
    if (message.role === "tool") {
      wire.push({ role: "tool", tool_call_id: message.callId, content: message.text });
      images.push(...message.images ?? []);
    } else if (message.role === "assistant") {
      showImages();
      wire.push(assistantMessage(message));
    } else if (images.length > 0) wire.push(imageMessage(images.splice(0), message.text));
    else wire.push({ role: "user", content: message.text });
  }
  showImages();
  return wire;
}

function markCache(message: WireMessage | undefined): void {
  if (!message?.content) return;
  const { content } = message;
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
  message.content = parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } });
}

/** The body of a Chat Completions request, in the form that the strictest servers accept. */
export function chatRequest(request: ModelRequest, target: ChatTarget): unknown {
  const messages = wireMessages(request, target.origin);
  if (target.marksCache) [messages[0], messages.at(-1)].forEach(markCache);
  return {
    model: target.model,
    messages,
    ...functionTools(request.tools),
    stream: true,
    stream_options: { include_usage: true },
    [target.limitField]: request.maxTokens,
    temperature: request.temperature,
  };
}
