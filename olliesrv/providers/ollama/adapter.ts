import * as z from "zod";
import type { Endpoint } from "../shared/http/errors.ts";
import { withoutImages } from "../shared/images.ts";
import type { AssistantMessage, ModelRequest } from "../shared/model.ts";
import { type OllamaModel, showModel } from "./models.ts";
import type { Adapter } from "../shared/http/retry.ts";
import { bodyLines } from "../shared/http/streams.ts";
import { argumentText, type RawCall, settleCalls } from "../shared/tool_calls.ts";
import { isWebPage, parseEvent, send, unfinished } from "../shared/http/transport.ts";
import { estimateUsage, tokenCount } from "../shared/usage.ts";
import { functionTools, tidyMessages } from "../shared/request_body.ts";

const text = z.string().nullish();
const lineSchema = z.object({
  message: z.object({
    content: text,
    thinking: text,
    tool_calls: z.array(z.object({
      id: text,
      function: z.object({ name: text, arguments: z.unknown().optional() }),
    })).nullish(),
  }).nullish(),
  done: z.boolean().optional(),
  done_reason: text,
  prompt_eval_count: tokenCount,
  eval_count: tokenCount,
});

function wireMessages({ system, messages }: ModelRequest, origin: string): unknown[] {
  const names = new Map<string, string>();
  const wire = tidyMessages(messages, origin).map((message) => {
    const { role, text: content } = message;
    if (message.role === "user") return { role, content };
    if (message.role === "tool") {
      const { callId } = message;
      const images = message.images?.map(({ data }) => data);
      return { role, content, tool_call_id: callId, tool_name: names.get(callId), images };
    }
    const calls = message.calls.map(({ id, name, arguments: json }) => {
      names.set(id, name);
      return { id, function: { name, arguments: JSON.parse(json) as unknown } };
    });
    const thinking = message.opaque?.data;
    return { role, content, thinking, ...calls.length > 0 && { tool_calls: calls } };
  });
  return system.trim() ? [{ role: "system", content: system }, ...wire] : wire;
}

function chatBody(request: ModelRequest, model: string, shown: OllamaModel, origin: string) {
  const blind = shown.capabilities?.includes("vision") === false;
  const sent = blind ? withoutImages(request, "this model cannot see images") : request;
  return {
    model,
    messages: wireMessages(sent, origin),
    ...functionTools(request.tools),
    stream: true,
    // Else a long conversation loses its start in silence, and is never compacted.
    truncate: false,
    shift: false,
    options: {
      num_ctx: request.contextSize ?? shown.contextSize,
      num_predict: request.maxTokens,
      temperature: request.temperature,
    },
  };
}

export function ollamaChat(endpoint: Endpoint, model: string): Adapter {
  const origin = `ollama ${endpoint.url} ${model}`;
  let shown: OllamaModel | undefined;
  return async (request, { signal, emit, progressed }) => {
    shown ??= await showModel(endpoint, model, signal);
    const body = chatBody(request, model, shown, origin);
    const response = await send(endpoint, "/api/chat", body, signal);
    const said = { text: "", reasoning: "" };
    const calls: RawCall[] = [];
    for await (const json of bodyLines(response)) {
      if (json.trim() === "" || isWebPage(response)) continue;
      const line = parseEvent(json, lineSchema, "Ollama's");
      progressed();
      const pieces = { reasoning: line.message?.thinking, text: line.message?.content };
      for (const type of ["reasoning", "text"] as const) {
        const text = pieces[type];
        if (!text) continue;
        said[type] += text;
        emit({ type, text });
      }
      for (const { id, function: { name, arguments: sent } } of line.message?.tool_calls ?? []) {
        calls.push({ id: id ?? "", name: name ?? "", arguments: argumentText(sent) });
      }
      if (!line.done) continue;
      const cutOff = line.done_reason === "length";
      const message: AssistantMessage = {
        role: "assistant",
        text: said.text,
        calls: settleCalls(calls, request.messages, cutOff),
        ...said.reasoning && { opaque: { origin, data: said.reasoning } },
      };
      const { prompt_eval_count: input, eval_count: output = 0 } = line;
      return {
        message,
        cutOff,
        usage: input ? { input, output } : estimateUsage(request, message),
      };
    }
    throw unfinished(response);
  };
}
