import { ollamaChat } from "./adapter.ts";
import { listOllamaModels, ollamaRoot } from "./models.ts";
import { servedBackend } from "../shared/http/http_backend.ts";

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
