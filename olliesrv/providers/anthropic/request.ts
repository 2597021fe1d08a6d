import type * as Api from "@anthropic-ai/sdk/resources/messages/messages";
import type { AssistantMessage, Message, ModelRequest } from "../shared/model.ts";
import { tidyMessages, toolSchema } from "../shared/request_body.ts";

/** A reply's blocks in their order, which signatures cover. A number stands for that call. */
export type AnthropicOpaque = (Api.ContentBlockParam | number)[];

export interface AnthropicTarget {
  readonly model: string;
  readonly origin: string;
  readonly maxTokens: number;
  readonly thinking?: "adaptive" | "enabled";
}

type Turn = { role: "user" | "assistant"; content: Api.ContentBlockParam[] };

const MARK = { cache_control: { type: "ephemeral" } } as const;
const THINKING_BUDGET = 4096;

function replyBlocks({ text, calls, opaque }: AssistantMessage): Api.ContentBlockParam[] {
  const uses = calls.map(({ id, name, arguments: json }): Api.ToolUseBlockParam => (
    { type: "tool_use", id, name, input: JSON.parse(json) }
  ));
  if (!Array.isArray(opaque?.data)) return text ? [{ type: "text", text }, ...uses] : uses;
  return (opaque.data as AnthropicOpaque)
    .flatMap((block) => typeof block === "number" ? uses[block] ?? [] : block);
}

function blocksOf(message: Message): Api.ContentBlockParam[] {
  if (message.role === "assistant") return replyBlocks(message);
  const text = { type: "text", text: message.text } as const;
  if (message.role === "user") return [text];
  const images = (message.images ?? []).map(({ mediaType, data }): Api.ImageBlockParam => ({
    type: "image",
    source: { type: "base64", media_type: mediaType as Api.Base64ImageSource["media_type"], data },
  }));
  const { callId, isError } = message;
  return [{
    type: "tool_result",
    tool_use_id: callId,
    is_error: isError,
    content: [text, ...images],
  }];
}

/** Some servers refuse calls in a request that declares no tools. */
function asProse(message: Message): Message {
  if (message.role === "user") return message;
  if (message.role === "tool") return { role: "user", text: `Tool result:\n${message.text}` };
  const calls = message.calls.map((call) => `Called ${call.name} with ${call.arguments}`);
  return { role: "assistant", text: [message.text, ...calls].join("\n").trim(), calls: [] };
}

function turnsOf({ messages, tools }: ModelRequest, origin: string): Turn[] {
  const turns: Turn[] = [];
  for (const message of tidyMessages(tools.length > 0 ? messages : messages.map(asProse), origin)) {
    const role = message.role === "assistant" ? "assistant" : "user";
    const last = turns.at(-1);
    if (last?.role === role) last.content.push(...blocksOf(message));
    else turns.push({ role, content: blocksOf(message) });
  }
  // The mark before last is where the previous request ended, however many blocks came since.
  for (const { content } of turns.filter(({ role }) => role === "user").slice(-2)) {
    Object.assign(content.at(-1) ?? {}, MARK);
  }
  return turns;
}

function thinkingFor(
  { thinking }: AnthropicTarget,
  turns: readonly Turn[],
  maxTokens: number,
): Api.ThinkingConfigParam | undefined {
  if (thinking === "adaptive") return { type: "adaptive", display: "summarized" };
  if (!thinking || maxTokens < 2 * THINKING_BUDGET) return undefined;
  // With a budget, a round of calls is refused unless it began with thinking.
  const isAnswer = ({ content }: Turn) => content.every(({ type }) => type !== "tool_use");
  const replies = turns.filter(({ role }) => role === "assistant");
  const opening = replies[replies.findLastIndex(isAnswer) + 1]?.content[0];
  if (opening && !opening.type.endsWith("thinking")) return undefined;
  return { type: "enabled", budget_tokens: THINKING_BUDGET };
}

export function anthropicRequest(
  request: ModelRequest,
  target: AnthropicTarget,
): Api.MessageCreateParamsStreaming {
  const { system, temperature, maxTokens = target.maxTokens } = request;
  const messages = turnsOf(request, target.origin);
  const tools = request.tools.map((tool): Api.Tool => (
    { name: tool.name, description: tool.description, input_schema: toolSchema(tool) }
  ));
  return {
    model: target.model,
    max_tokens: maxTokens,
    ...system.trim() && { system: [{ type: "text", text: system, ...MARK }] },
    messages,
    ...tools.length > 0 && { tools },
    // Thinking allows no temperature.
    ...temperature === undefined
      ? { thinking: thinkingFor(target, messages, maxTokens) }
      : { temperature },
    stream: true,
  };
}
