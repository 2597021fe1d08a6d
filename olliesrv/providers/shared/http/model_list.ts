import * as z from "zod";
import { UserError } from "../../../../lib/base/errors.ts";
import type { ListedModel } from "../backend.ts";
import { type Endpoint, explain, Failure, failureOf } from "./errors.ts";
import { send } from "./transport.ts";

export const tokenLimit = z.number().positive().optional().catch(undefined);
const listSchema = z.object({
  data: z.array(z.object({
    id: z.string(),
    context_length: tokenLimit,
    context_window: tokenLimit,
    max_model_len: tokenLimit,
    max_input_tokens: tokenLimit,
    meta: z.object({ n_ctx: tokenLimit }).optional().catch(undefined),
  })).nullable(),
});

const NOT_FOR_CHAT = /embed|rerank|whisper|dall-e|moderation|\btts\b/i;

interface Question<Answer> {
  readonly path: string;
  /** Makes the request a POST. */
  readonly body?: unknown;
  readonly schema: z.ZodType<Answer>;
}

/** Asks a server about its models. Throws as an adapter does. */
export async function query<Answer>(
  endpoint: Endpoint,
  { path, body, schema }: Question<Answer>,
  signal: AbortSignal,
  timeoutMs = 10_000,
): Promise<Answer> {
  const limited = AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]);
  const response = await send(endpoint, path, body, limited);
  const answer = schema.safeParse(await response.json().catch(() => undefined));
  if (answer.success) return answer.data;
  throw new Failure(`${path} is not a list of models`, { status: response.status, webPage: true });
}

/** As `query`, but throws `UserError`. */
export function askServer<Answer>(
  endpoint: Endpoint,
  question: Question<Answer>,
  signal: AbortSignal,
  timeoutMs?: number,
): Promise<Answer> {
  return query(endpoint, question, signal, timeoutMs).catch((error: unknown) => {
    signal.throwIfAborted();
    throw new UserError(explain(failureOf(error), endpoint).message);
  });
}

/** The chat models behind `/models`, in the server's order. */
export async function fetchModels(
  endpoint: Endpoint,
  signal: AbortSignal,
  timeoutMs?: number,
): Promise<ListedModel[]> {
  const path = endpoint.dialect === "anthropic" ? "/models?limit=1000" : "/models";
  const { data } = await askServer(endpoint, { path, schema: listSchema }, signal, timeoutMs);
  return (data ?? []).filter(({ id }) => !NOT_FOR_CHAT.test(id)).map((model) => ({
    name: model.id,
    contextSize: model.meta?.n_ctx ?? model.max_model_len ?? model.context_length ??
      model.context_window ?? model.max_input_tokens,
  }));
}
