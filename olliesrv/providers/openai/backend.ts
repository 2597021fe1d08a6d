import { UserError } from "../../../lib/base/errors.ts";
import { chatAdapter } from "../shared/chat_completions/adapter.ts";
import { httpBackend } from "../shared/http/http_backend.ts";
import { fetchModels } from "../shared/http/model_list.ts";
import type { ProviderVariables } from "../shared/keys.ts";
import { findSetting, type SettingSources } from "../shared/settings.ts";
import { responsesAdapter } from "./responses_adapter.ts";

export const OPENAI: ProviderVariables = {
  url: "OLLIE_OPENAI_URL",
  key: "OLLIE_OPENAI_KEY",
  standardUrl: "OPENAI_BASE_URL",
  standardKey: "OPENAI_API_KEY",
  defaultUrl: "https://api.openai.com/v1",
};

/** OpenAI's model list has no context sizes. These are the smallest input limits of each family. */
const WINDOWS: readonly (readonly [RegExp, number])[] = [
  [/^gpt-4o|chat-latest$/, 128_000],
  [/^gpt-4\.1/, 1_000_000],
  [/^gpt-5/, 272_000],
  [/^o[34]/, 200_000],
];

/** OpenAI's newer models refuse tools with reasoning on Chat Completions. */
export function apiFor(url: string, sources: SettingSources): "responses" | "chat" {
  const setting = findSetting(sources, "OLLIE_OPENAI_API");
  if (!setting) return url === OPENAI.defaultUrl ? "responses" : "chat";
  if (setting.value === "responses" || setting.value === "chat") return setting.value;
  throw new UserError(`${setting.label} must be responses or chat`);
}

export const openaiBackend = httpBackend({
  name: "openai",
  variables: OPENAI,
  hosted: { title: "OpenAI", defaultModel: "gpt-5.5" },

  async list(server, signal) {
    const models = await fetchModels(server, signal);
    if (server.url !== OPENAI.defaultUrl) return models;
    return models.map(({ name, contextSize }) => ({
      name,
      contextSize: contextSize ?? WINDOWS.find(([family]) => family.test(name))?.[1],
    }));
  },

  adapter: (server, model, sources) =>
    apiFor(server.url, sources) === "responses"
      ? responsesAdapter(server, model)
      : chatAdapter(server, {
        model,
        origin: `chat ${server.url} ${model}`,
        limitField: server.url === OPENAI.defaultUrl ? "max_completion_tokens" : "max_tokens",
      }),
});
