import * as z from "zod";
import { askServer, fetchModels } from "./shared/http/model_list.ts";
import { ollamaRoot } from "./ollama/models.ts";
import { baseUrl, findSetting, type Sources } from "./shared/settings.ts";

/** Where Ollama, llama.cpp and LM Studio listen unless told otherwise. */
const USUAL_SERVERS = "http://127.0.0.1:11434,http://127.0.0.1:8080,http://127.0.0.1:1234";
const PROBE_MS = 2000;

/** Other servers copy Ollama's list of models, but not this. */
const OLLAMA_VERSION = { path: "/api/version", schema: z.object({ version: z.string() }) };

/** The first server that offers a chat model. A probe carries no key. */
export async function detectLocalServer(
  sources: Sources,
  signal: AbortSignal,
): Promise<{ backend: "openai" | "ollama"; url: string } | undefined> {
  const { value, origin } = findSetting(sources, "OLLIE_DETECT_URLS") ??
    { value: USUAL_SERVERS, origin: "a usual server" };
  if (value.toLowerCase() === "off") return undefined;
  const urls = value.split(/[\s,]+/).filter(Boolean).map((value) => baseUrl({ value, origin }));
  const offers = await Promise.all(
    urls.map((url) => fetchModels({ url, advice: "" }, signal, PROBE_MS).catch(() => [])),
  );
  const url = urls.find((_, index) => offers[index]?.length);
  const ollama = url &&
    await askServer({ url: ollamaRoot(url), advice: "" }, OLLAMA_VERSION, signal, PROBE_MS)
      .catch(() => undefined);
  signal.throwIfAborted();
  if (!url) return undefined;
  return ollama ? { backend: "ollama", url: ollamaRoot(url) } : { backend: "openai", url };
}
