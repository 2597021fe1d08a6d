import * as z from "zod";
import { AnthropicReply } from "./reply.ts";
import { anthropicRequest, type AnthropicTarget } from "./request.ts";
import type { Endpoint } from "../shared/http/errors.ts";
import { query, tokenLimit } from "../shared/http/model_list.ts";
import type { Adapter } from "../shared/http/retry.ts";
import { serverEvents } from "../shared/http/streams.ts";
import { send, unfinished } from "../shared/http/transport.ts";

/** The API wants a limit, and counts it against the window. */
const USUAL_MAX_TOKENS = 32_000;
const CAUTIOUS_MAX_TOKENS = 8192;

const support = z.object({ supported: z.boolean() }).optional();
const factsSchema = z.object({
  max_tokens: tokenLimit,
  capabilities: z.object({
    thinking: z.object({ types: z.object({ adaptive: support, enabled: support }) }),
  }).optional().catch(undefined),
});

/** By origin, so that only a model's first turn pays for the question. */
const targets = new Map<string, AnthropicTarget>();

async function targetFor(
  endpoint: Endpoint,
  model: string,
  signal: AbortSignal,
): Promise<AnthropicTarget> {
  const origin = `messages ${endpoint.url} ${model}`;
  const known = targets.get(origin);
  if (known) return known;
  const path = `/models/${encodeURIComponent(model)}`;
  // Other servers lack this route, and a real fault will show in the request itself.
  const facts = await query(endpoint, { path, schema: factsSchema }, signal).catch(() => undefined);
  const types = facts?.capabilities?.thinking.types;
  const target = {
    model,
    origin,
    maxTokens: Math.min(facts?.max_tokens ?? CAUTIOUS_MAX_TOKENS, USUAL_MAX_TOKENS),
    thinking: (["adaptive", "enabled"] as const).find((type) => types?.[type]?.supported),
  };
  if (facts) targets.set(origin, target);
  return target;
}

export function anthropicMessages(endpoint: Endpoint, model: string): Adapter {
  let target: AnthropicTarget | undefined;
  return async (request, { signal, emit, progressed }) => {
    target ??= await targetFor(endpoint, model, signal);
    const response = await send(endpoint, "/messages", anthropicRequest(request, target), signal);
    const reply = new AnthropicReply(emit);
    for await (const data of serverEvents(response)) {
      if (reply.add(data)) progressed();
      if (reply.finished) return reply.completion(request, target.origin);
    }
    throw unfinished(response);
  };
}
