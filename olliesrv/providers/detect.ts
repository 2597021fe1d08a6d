import * as z from "zod";
import { ollamaRoot } from "./ollama/models.ts";
import { fetchJsonForUser, fetchModels } from "./shared/http/model_list.ts";
import { baseUrl, findSetting, type SettingSources } from "./shared/settings.ts";

/** Where Ollama, llama.cpp and LM Studio listen unless told otherwise. */
const DEFAULT_SERVERS = "http://127.0.0.1:11434,http://127.0.0.1:8080,http://127.0.0.1:1234";
const PROBE_MS = 2000;

/** Identifies Ollama: other servers imitate its model list, but not this route. */
const OLLAMA_VERSION = { path: "/api/version", schema: z.object({ version: z.string() }) };

/** The first server that lists a chat model. A probe carries no key. */
export async function detectLocalServer(
  sources: SettingSources,
  signal: AbortSignal,
): Promise<{ backend: "openai" | "ollama"; url: string } | undefined> {
  const { value, label } = findSetting(sources, "OLLIE_DETECT_URLS") ??
    { value: DEFAULT_SERVERS, label: "a usual server" };
  if (value.toLowerCase() === "off") return undefined;
  const urls = value.split(/[\s,]+/).filter(Boolean).map((value) => baseUrl({ value, label }));
  const modelLists = await Promise.all(
    urls.map((url) => fetchModels({ url, advice: "" }, signal, PROBE_MS).catch(() => [])),
  );
  const url = urls.find((_, index) => modelLists[index]?.length);
  const ollama = url &&
    await fetchJsonForUser({ url: ollamaRoot(url), advice: "" }, OLLAMA_VERSION, signal, PROBE_MS)
      .catch(() => undefined);
  signal.throwIfAborted();
  if (!url) return undefined;
  return ollama ? { backend: "ollama", url: ollamaRoot(url) } : { backend: "openai", url };
}
