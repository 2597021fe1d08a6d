import * as z from "zod";
import { UserError } from "../../lib/host/errors.ts";
import type { ListedModel } from "./backend.ts";
import { type Endpoint, explain, failureOf, responseFailure } from "./failures.ts";

const tokens = z.number().positive().optional().catch(undefined);
const listSchema = z.object({
  data: z.array(z.object({
    id: z.string(),
    context_length: tokens,
    context_window: tokens,
    max_model_len: tokens,
    meta: z.object({ n_ctx: tokens }).optional().catch(undefined),
  })).nullable(),
});

const NOT_FOR_CHAT = /embed|rerank|whisper|dall-e|moderation|\btts\b/i;

export function bearerHeader({ key }: Endpoint): Record<string, string> {
  return key ? { authorization: `Bearer ${key.value}` } : {};
}

/** The chat models behind `/models`, in the server's order. */
export async function fetchModels(
  endpoint: Endpoint,
  signal: AbortSignal,
  timeoutMs = 10_000,
): Promise<ListedModel[]> {
  try {
    const response = await fetch(`${endpoint.url}/models`, {
      headers: bearerHeader(endpoint),
      redirect: "manual",
      signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]),
    });
    if (!response.ok) throw await responseFailure(response);
    const list = listSchema.safeParse(await response.json().catch(() => undefined));
    if (!list.success) {
      throw new UserError(
        `${endpoint.url}/models is not a list of models; check the URL, or set OLLIE_MODEL`,
      );
    }
    return (list.data.data ?? []).filter(({ id }) => !NOT_FOR_CHAT.test(id)).map((model) => ({
      name: model.id,
      contextSize: model.meta?.n_ctx ?? model.max_model_len ?? model.context_length ??
        model.context_window,
    }));
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof UserError) throw error;
    throw new UserError(explain(failureOf(error), endpoint).message);
  }
}
