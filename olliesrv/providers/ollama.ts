import { ollamaChat } from "./ollama_chat.ts";
import { listOllamaModels, ollamaRoot } from "./ollama_models.ts";
import { servedBackend } from "./served_backend.ts";

export const ollamaBackend = servedBackend({
  name: "ollama",
  variables: {
    url: "OLLIE_OLLAMA_URL",
    key: "OLLIE_OLLAMA_KEY",
    defaultUrl: "http://127.0.0.1:11434",
  },
  respell: ollamaRoot,
  relays: (model) => /[:-]cloud$/.test(model),
  list: listOllamaModels,
  adapter: ollamaChat,
});
