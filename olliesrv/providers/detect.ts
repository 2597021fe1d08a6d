import { fetchModels } from "./model_list.ts";
import { baseUrl, findSetting, type Sources } from "./settings.ts";

/** Where Ollama, llama.cpp and LM Studio listen unless told otherwise. */
const USUAL_SERVERS = "http://127.0.0.1:11434,http://127.0.0.1:8080,http://127.0.0.1:1234";
const PROBE_MS = 2000;

/** The base URL of the first server that offers a chat model. A probe carries no key. */
export async function detectLocalServer(
  sources: Sources,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { value, origin } = findSetting(sources, "OLLIE_DETECT_URLS") ??
    { value: USUAL_SERVERS, origin: "a usual server" };
  if (value.toLowerCase() === "off") return undefined;
  const urls = value.split(/[\s,]+/).filter(Boolean).map((value) => baseUrl({ value, origin }));
  const offers = await Promise.all(
    urls.map((url) => fetchModels({ url, advice: "" }, signal, PROBE_MS).catch(() => [])),
  );
  signal.throwIfAborted();
  return urls.find((_, index) => offers[index]?.length);
}
