import { UserError } from "../../lib/host/errors.ts";
import type { Backend } from "./backend.ts";
import { chatCompletions } from "./chat_completions.ts";
import type { Endpoint } from "./failures.ts";
import { credentialFor, type ProviderVariables } from "./keys.ts";
import { fetchModels } from "./model_list.ts";
import { patienceFor, retrying } from "./retry.ts";
import { baseUrl, findSetting, isLocalUrl, type Sources } from "./settings.ts";

export const OPENAI: ProviderVariables = {
  url: "OLLIE_OPENAI_URL",
  key: "OLLIE_OPENAI_KEY",
  usualUrl: "OPENAI_BASE_URL",
  usualKey: "OPENAI_API_KEY",
  defaultUrl: "https://api.openai.com/v1",
};

/** Newer models refuse tools with reasoning on Chat Completions. */
const DEFAULT_MODEL = "gpt-4.1";

function endpointAt(chosen: string | undefined, sources: Sources): Endpoint {
  const setting = findSetting(sources, OPENAI.url);
  const url = chosen ?? (setting ? baseUrl(setting) : OPENAI.defaultUrl);
  const credential = credentialFor(url, sources, OPENAI);
  if (url === OPENAI.defaultUrl && !credential.key) {
    throw new UserError(
      `OpenAI needs a key, and nothing was sent to it. ${credential.advice} ` +
        `For another server, set ${OPENAI.url}.`,
    );
  }
  return { url, ...credential };
}

async function defaultModel(endpoint: Endpoint, signal: AbortSignal): Promise<string> {
  if (endpoint.url === OPENAI.defaultUrl) return DEFAULT_MODEL;
  const names = (await fetchModels(endpoint, signal)).map(({ name }) => name);
  // Which of a hosted service's many models to pay for is the user's decision.
  if (names[0] && (names.length === 1 || isLocalUrl(endpoint.url))) return names[0];
  throw new UserError(
    names.length === 0
      ? `${endpoint.url} offers no chat model; install one there, or set OLLIE_MODEL`
      : `set OLLIE_MODEL to a model of ${endpoint.url}, such as ${names.slice(0, 5).join(", ")}`,
  );
}

export const openaiBackend: Backend = {
  summary: "OpenAI, or any Chat Completions server at OLLIE_OPENAI_URL",

  async choose(wanted, sources, signal) {
    const endpoint = endpointAt(wanted.url, sources);
    const model = wanted.model ?? await defaultModel(endpoint, signal);
    return { backend: "openai", model, url: endpoint.url };
  },

  open({ url, model }, sources) {
    const endpoint = endpointAt(url, sources);
    const adapter = chatCompletions(endpoint, {
      model,
      origin: `chat ${endpoint.url} ${model}`,
      limitField: endpoint.url === OPENAI.defaultUrl ? "max_completion_tokens" : "max_tokens",
    });
    return retrying(adapter, endpoint, patienceFor(endpoint.url, sources));
  },

  list: ({ url }, sources, signal) => fetchModels(endpointAt(url, sources), signal),
};
