import { chatCompletions } from "../shared/chat_completions/adapter.ts";
import { fetchModels } from "../shared/http/model_list.ts";
import { servedBackend } from "../shared/http/http_backend.ts";

export const openrouterBackend = servedBackend({
  name: "openrouter",
  variables: {
    url: "OLLIE_OPENROUTER_URL",
    key: "OLLIE_OPENROUTER_KEY",
    usualKey: "OPENROUTER_API_KEY",
    defaultUrl: "https://openrouter.ai/api/v1",
  },
  hosted: { title: "OpenRouter", defaultModel: "anthropic/claude-sonnet-4.6" },
  list: fetchModels,
  adapter: (endpoint, model) =>
    chatCompletions(endpoint, {
      model,
      origin: `chat ${endpoint.url} ${model}`,
      limitField: "max_tokens",
      marksCache: /^~?anthropic\//.test(model),
    }),
});
