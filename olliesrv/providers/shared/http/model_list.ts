import * as z from "zod";
import { UserError } from "../../../../lib/base/errors.ts";
import type { ListedModel } from "../backend.ts";
import { type ModelServer, RequestError, toModelError, toRequestError } from "./errors.ts";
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

interface JsonRequest<Result> {
  readonly path: string;
  /** Makes the request a POST. */
  readonly body?: unknown;
  readonly schema: z.ZodType<Result>;
}

/** Fetches and checks JSON about a server's models. Throws `RequestError`, or fetch's error. */
export async function fetchJson<Result>(
  server: ModelServer,
  { path, body, schema }: JsonRequest<Result>,
  signal: AbortSignal,
  timeoutMs = 10_000,
): Promise<Result> {
  const limited = AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]);
  const response = await send(server, path, body, limited);
  const result = schema.safeParse(await response.json().catch(() => undefined));
  if (result.success) return result.data;
  throw new RequestError(`${path} is not a list of models`, {
    status: response.status,
    webPage: true,
  });
}

/** Like `fetchJson`, but throws a `UserError` that names the fix. */
export function fetchJsonForUser<Result>(
  server: ModelServer,
  request: JsonRequest<Result>,
  signal: AbortSignal,
  timeoutMs?: number,
): Promise<Result> {
  return fetchJson(server, request, signal, timeoutMs).catch((error: unknown) => {
    signal.throwIfAborted();
    throw new UserError(toModelError(toRequestError(error), server).message);
  });
}

/** The chat models behind `/models`, in the server's order. */
export async function fetchModels(
  server: ModelServer,
  signal: AbortSignal,
  timeoutMs?: number,
): Promise<ListedModel[]> {
  const path = server.dialect === "anthropic" ? "/models?limit=1000" : "/models";
  const { data } = await fetchJsonForUser(server, { path, schema: listSchema }, signal, timeoutMs);
  return (data ?? []).filter(({ id }) => !NOT_FOR_CHAT.test(id)).map((model) => ({
    name: model.id,
    contextSize: model.meta?.n_ctx ?? model.max_model_len ?? model.context_length ??
      model.context_window ?? model.max_input_tokens,
  }));
}
