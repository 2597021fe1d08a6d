import { UserError } from "../../lib/base/errors.ts";
import { anthropicBackend } from "./anthropic/backend.ts";
import type { Backend, ModelChoice } from "./shared/backend.ts";
import type { Model } from "./shared/model.ts";
import { ollamaBackend } from "./ollama/backend.ts";
import { openaiBackend } from "./openai/backend.ts";
import { openrouterBackend } from "./openrouter/backend.ts";
import { replayBackend } from "./replay/backend.ts";
import { settingSources, type Variables } from "./shared/settings.ts";

export const BACKENDS: Readonly<Record<string, Backend>> = {
  openai: openaiBackend,
  anthropic: anthropicBackend,
  openrouter: openrouterBackend,
  ollama: ollamaBackend,
  replay: replayBackend,
};

export function checkBackend(name: string, origin?: string): Backend {
  const backend = Object.hasOwn(BACKENDS, name) ? BACKENDS[name] : undefined;
  if (backend) return backend;
  throw new UserError(
    `unknown backend ${JSON.stringify(name)}${origin ? ` (${origin})` : ""}; use ` +
      `${
        Object.keys(BACKENDS).join(", ").replace(/, (?=\w+$)/, " or ")
      }. openai reaches any Chat Completions server ` +
      "through OLLIE_OPENAI_URL",
  );
}

/** Cheap, and finds the key anew: call it for each turn. */
export function openModel(choice: ModelChoice, client: Variables): Model {
  return checkBackend(choice.backend).open(choice, settingSources(client));
}

export async function listModels(
  choice: ModelChoice,
  client: Variables,
  signal: AbortSignal,
): Promise<string[]> {
  const models = await checkBackend(choice.backend).list(choice, settingSources(client), signal);
  return models.map(({ name }) => name);
}

/** The model's window in tokens, or undefined when its server does not tell. */
export async function contextSize(
  choice: ModelChoice,
  client: Variables,
  signal: AbortSignal,
): Promise<number | undefined> {
  try {
    const models = await checkBackend(choice.backend).list(choice, settingSources(client), signal);
    // A server of one model answers to any name.
    const only = models.length === 1 ? models[0] : undefined;
    const names = [choice.model, `${choice.model}:latest`];
    return (models.find(({ name }) => names.includes(name)) ?? only)?.contextSize;
  } catch {
    return undefined;
  }
}
