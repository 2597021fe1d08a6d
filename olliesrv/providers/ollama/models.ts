import * as z from "zod";
import type { ListedModel } from "../shared/backend.ts";
import type { ModelServer } from "../shared/http/errors.ts";
import { fetchJson, fetchJsonForUser, tokenLimit } from "../shared/http/model_list.ts";

/** Ollama reserves memory for the whole context window, so a model's maximum may not fit. */
const DEFAULT_WINDOW = 32_768;

const tagsSchema = z.object({ models: z.array(z.object({ name: z.string() })) });
const showSchema = z.object({
  capabilities: z.array(z.string()).optional(),
  parameters: z.string().default(""),
  model_info: z.record(z.string(), z.unknown()).nullish(),
});

export interface ModelInfo {
  readonly contextSize: number;
  /** Absent on old versions of Ollama. */
  readonly capabilities?: readonly string[];
}

export const ollamaRoot = (url: string): string => url.replace(/\/(v1|api)$/, "");

export async function showModel(
  server: ModelServer,
  model: string,
  signal: AbortSignal,
): Promise<ModelInfo> {
  const request = { path: "/api/show", body: { model }, schema: showSchema };
  const { capabilities, parameters, model_info: fields } = await fetchJson(server, request, signal);
  const trained = tokenLimit.parse(fields?.[`${fields["general.architecture"]}.context_length`]);
  const chosen = Number(/^num_ctx\s+(\d+)/m.exec(parameters)?.[1]) || DEFAULT_WINDOW;
  return { capabilities, contextSize: Math.min(chosen, trained ?? Infinity) };
}

export async function listOllamaModels(
  server: ModelServer,
  signal: AbortSignal,
): Promise<ListedModel[]> {
  const { models } = await fetchJsonForUser(
    server,
    { path: "/api/tags", schema: tagsSchema },
    signal,
  );
  const listed = await Promise.all(models.map(async ({ name }) => {
    // One damaged model must not hide the others.
    const info = await showModel(server, name, signal).catch(() => undefined);
    if (!info || info.capabilities?.includes("completion") === false) return [];
    const callsTools = info.capabilities?.includes("tools");
    return [{ name, contextSize: info.contextSize, callsTools }];
  }));
  signal.throwIfAborted();
  return listed.flat();
}
