import { UserError } from "../../../lib/base/errors.ts";
import { chatCompletions } from "../shared/chat_completions/adapter.ts";
import type { ProviderVariables } from "../shared/keys.ts";
import { fetchModels } from "../shared/http/model_list.ts";
import { responses } from "./responses_adapter.ts";
import { servedBackend } from "../shared/http/http_backend.ts";
import { findSetting, type Sources } from "../shared/settings.ts";

export const OPENAI: ProviderVariables = {
  url: "OLLIE_OPENAI_URL",
  key: "OLLIE_OPENAI_KEY",
  usualUrl: "OPENAI_BASE_URL",
  usualKey: "OPENAI_API_KEY",
  defaultUrl: "https://api.openai.com/v1",
};

/** OpenAI's list gives no sizes. These are the input that the smallest of each family takes. */
const WINDOWS: readonly (readonly [RegExp, number])[] = [
  [/^gpt-4o|chat-latest$/, 128_000],
  [/^gpt-4\.1/, 1_000_000],
  [/^gpt-5/, 272_000],
  [/^o[34]/, 200_000],
];

/** OpenAI's newer models refuse tools with reasoning on Chat Completions. */
export function apiFor(url: string, sources: Sources): "responses" | "chat" {
  const setting = findSetting(sources, "OLLIE_OPENAI_API");
  if (!setting) return url === OPENAI.defaultUrl ? "responses" : "chat";
  if (setting.value === "responses" || setting.value === "chat") return setting.value;
  throw new UserError(`${setting.origin} must be responses or chat`);
}

export const openaiBackend = servedBackend({
  name: "openai",
  variables: OPENAI,
  hosted: { title: "OpenAI", defaultModel: "gpt-5.5" },

  async list(endpoint, signal) {
    const models = await fetchModels(endpoint, signal);
    if (endpoint.url !== OPENAI.defaultUrl) return models;
    return models.map(({ name, contextSize }) => ({
      name,
      contextSize: contextSize ?? WINDOWS.find(([family]) => family.test(name))?.[1],
    }));
  },

  adapter: (endpoint, model, sources) =>
    apiFor(endpoint.url, sources) === "responses"
      ? responses(endpoint, model)
      : chatCompletions(endpoint, {
        model,
        origin: `chat ${endpoint.url} ${model}`,
        limitField: endpoint.url === OPENAI.defaultUrl ? "max_completion_tokens" : "max_tokens",
      }),
});
