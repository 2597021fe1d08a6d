import * as z from "zod";
import type { ListedModel } from "../shared/backend.ts";
import type { Endpoint } from "../shared/http/errors.ts";
import { askServer, query, tokenLimit } from "../shared/http/model_list.ts";

/** Ollama sets memory aside for the whole window, so a model's full one may not fit. */
const DEFAULT_WINDOW = 32_768;

const tagsSchema = z.object({ models: z.array(z.object({ name: z.string() })) });
const showSchema = z.object({
  capabilities: z.array(z.string()).optional(),
  parameters: z.string().default(""),
  model_info: z.record(z.string(), z.unknown()).nullish(),
});

export interface OllamaModel {
  readonly contextSize: number;
  /** An old server does not tell. */
  readonly capabilities?: readonly string[];
}

export const ollamaRoot = (url: string): string => url.replace(/\/(v1|api)$/, "");

export async function showModel(
  endpoint: Endpoint,
  model: string,
  signal: AbortSignal,
): Promise<OllamaModel> {
  const question = { path: "/api/show", body: { model }, schema: showSchema };
  const { capabilities, parameters, model_info: info } = await query(
    endpoint,
    question,
    signal,
  );
  const trained = tokenLimit.parse(info?.[`${info["general.architecture"]}.context_length`]);
  const chosen = Number(/^num_ctx\s+(\d+)/m.exec(parameters)?.[1]) || DEFAULT_WINDOW;
  return { capabilities, contextSize: Math.min(chosen, trained ?? Infinity) };
}

export async function listOllamaModels(
  endpoint: Endpoint,
  signal: AbortSignal,
): Promise<ListedModel[]> {
  const { models } = await askServer(endpoint, { path: "/api/tags", schema: tagsSchema }, signal);
  const listed = await Promise.all(models.map(async ({ name }) => {
    // One damaged model must not hide the others.
    const shown = await showModel(endpoint, name, signal).catch(() => undefined);
    if (!shown || shown.capabilities?.includes("completion") === false) return [];
    const callsTools = shown.capabilities?.includes("tools");
    return [{ name, contextSize: shown.contextSize, callsTools }];
  }));
  signal.throwIfAborted();
  return listed.flat();
}
