import type * as Api from "openai/resources/responses/responses";
import { dataUrl } from "../shared/images.ts";
import type { AssistantMessage, Message, ModelRequest } from "../shared/model.ts";
import { normalizeMessages, toolSchema } from "../shared/request_body.ts";

/** A reply's items, in order. A number is an index into its calls. */
export type ResponsesOpaque = (Api.ResponseInputItem | number)[];

export interface ResponsesOptions {
  readonly model: string;
  readonly origin: string;
  readonly summaries: boolean;
}

/** Models that reject every reasoning option. */
const WITHOUT_REASONING = /^(ft:)?(gpt-[34]|chatgpt)|chat-latest$/;

function replyItems({ text, calls, opaque }: AssistantMessage): Api.ResponseInputItem[] {
  const callItems = calls.map(({ id, name, arguments: json }): Api.ResponseFunctionToolCall => (
    { type: "function_call", call_id: id, name, arguments: json }
  ));
  if (Array.isArray(opaque?.data)) {
    return (opaque.data as ResponsesOpaque)
      .flatMap((item) => typeof item === "number" ? callItems[item] ?? [] : item);
  }
  return text ? [{ type: "message", role: "assistant", content: text }, ...callItems] : callItems;
}

function itemsOf(message: Message): Api.ResponseInputItem[] {
  if (message.role === "assistant") return replyItems(message);
  const { text } = message;
  if (message.role === "user") return [{ type: "message", role: "user", content: text }];
  const images = (message.images ?? [])
    .map((image) => ({ type: "input_image", image_url: dataUrl(image), detail: "auto" } as const));
  return [{
    type: "function_call_output",
    call_id: message.callId,
    output: images.length > 0 ? [{ type: "input_text", text }, ...images] : text,
  }];
}

export function responsesRequest(
  request: ModelRequest,
  { model, origin, summaries }: ResponsesOptions,
): Api.ResponseCreateParamsStreaming {
  const tools = request.tools.map((tool): Api.FunctionTool => ({
    type: "function",
    name: tool.name,
    description: tool.description,
    parameters: toolSchema(tool),
    // Strict schemas have no optional arguments.
    strict: false,
  }));
  const canReason = !WITHOUT_REASONING.test(model);
  return {
    model,
    ...request.system.trim() && { instructions: request.system },
    input: normalizeMessages(request.messages, origin).flatMap(itemsOf),
    ...tools.length > 0 && { tools, parallel_tool_calls: true },
    ...canReason && { include: ["reasoning.encrypted_content"] },
    ...canReason && summaries && { reasoning: { summary: "auto" } },
    prompt_cache_key: request.cacheKey,
    max_output_tokens: request.maxTokens,
    temperature: request.temperature,
    store: false,
    stream: true,
  };
}
