import { messageOf, UserError } from "../../lib/host/errors.ts";
import type { ModelChoice, WantedModel } from "./backend.ts";
import { checkBackend } from "./backends.ts";
import { detectLocalServer } from "./detect.ts";
import { envFilePath, updateEnvFile } from "../../lib/host/env_file.ts";
import { credentialFor } from "./keys.ts";
import { OPENAI } from "./openai.ts";
import { findSetting, settingSources, type Sources, type Variables } from "./settings.ts";

function noModel(): UserError {
  return new UserError(
    `no model is set up. Do one of these, then try again:
  start a local server:   ollama serve, or llama-server --jinja -m MODEL.gguf
  use OpenAI:             export OPENAI_API_KEY=...
  use another server:     export OLLIE_OPENAI_URL=https://HOST/v1 OLLIE_OPENAI_KEY=... OLLIE_MODEL=...
A running olliesrv does not see a variable exported after it started: olliesrv ask lends it yours, and other clients need it in ${envFilePath()}.
A prompt that starts with ! runs a command, and needs no model.`,
  );
}

/** A key set for Ollie is a choice. One that other programs share yields to a local server. */
async function detectUrl(sources: Sources, signal: AbortSignal): Promise<[string, string]> {
  const { key } = credentialFor(OPENAI.defaultUrl, sources, OPENAI);
  if (!findSetting(sources, OPENAI.key)) {
    const url = await detectLocalServer(sources, signal);
    if (url) return [url, "a local model server"];
  }
  if (!key) throw noModel();
  return [OPENAI.defaultUrl, key.origin];
}

/** Saved, so that a key exported later never moves source code to another provider. */
function saveDetected(url: string): string {
  try {
    updateEnvFile({ OLLIE_BACKEND: "openai", [OPENAI.url]: url });
    return `saved in ${envFilePath()}`;
  } catch (error) {
    return `not saved: ${messageOf(error)}`;
  }
}

/** Settles a session's model from flags, then the client, the `env` file and the service. */
export async function chooseModel(
  wanted: WantedModel,
  client: Variables,
  signal: AbortSignal,
): Promise<{ choice: ModelChoice; notices: string[] }> {
  const sources = settingSources(client);
  const setting = wanted.backend ? undefined : findSetting(sources, "OLLIE_BACKEND");
  const named = wanted.backend || setting?.value;
  const name = named ?? "openai";
  const backend = checkBackend(name, setting?.origin);
  // A model that was set beside another backend means nothing to this one.
  const fitting = sources.filter(({ variables }) => (variables.OLLIE_BACKEND ?? name) === name);
  const model = wanted.model || findSetting(fitting, "OLLIE_MODEL")?.value;

  if (named || wanted.url || findSetting(sources, OPENAI.url)) {
    return { choice: await backend.choose({ ...wanted, model }, sources, signal), notices: [] };
  }
  const [url, found] = await detectUrl(sources, signal);
  const choice = await backend.choose({ ...wanted, model, url }, sources, signal);
  const notice = `found ${found}; using ${choice.model} at ${url} (${saveDetected(url)})`;
  return { choice, notices: [notice] };
}
