import { UserError } from "../../../lib/base/errors.ts";
import { envFilePath, readEnvFile } from "../../../lib/host/files/env_file.ts";

export type Variables = Readonly<Record<string, string>>;

export const SETTING_VARIABLES: readonly string[] = [
  "OLLIE_BACKEND",
  "OLLIE_MODEL",
  "OLLIE_OPENAI_URL",
  "OLLIE_OPENAI_API",
  "OLLIE_OPENROUTER_URL",
  "OLLIE_ANTHROPIC_URL",
  "OLLIE_OLLAMA_URL",
  "OLLIE_PRICES",
  "OLLIE_DETECT_URLS",
  "OLLIE_MODEL_TIMEOUT",
  // Never destinations: they only tell which server a provider's usual key belongs to.
  "OPENAI_BASE_URL",
  "ANTHROPIC_BASE_URL",
];

/** Secrets. They are never journaled, served or shown. */
export const KEY_VARIABLES: readonly string[] = [
  "OLLIE_OPENAI_KEY",
  "OPENAI_API_KEY",
  "OLLIE_OPENROUTER_KEY",
  "OPENROUTER_API_KEY",
  "OLLIE_ANTHROPIC_KEY",
  "ANTHROPIC_API_KEY",
  "OLLIE_OLLAMA_KEY",
];

/** The settings and keys among `env`. An empty one counts as unset. */
export function backendVariables(env: Readonly<Record<string, string | undefined>>): Variables {
  return Object.fromEntries([...SETTING_VARIABLES, ...KEY_VARIABLES].flatMap((name) => {
    const value = env[name]?.trim();
    return value ? [[name, value]] : [];
  }));
}

/** One place that settings come from. */
export interface Source {
  readonly place: string;
  readonly variables: Variables;
}

/** Strongest first. */
export type Sources = readonly [client: Source, file: Source, service: Source];

/** Reads the `env` file anew, so that an edit needs no restart. */
export function settingSources(client: Variables): Sources {
  return [
    { place: "the client's environment", variables: backendVariables(client) },
    { place: envFilePath(), variables: backendVariables(readEnvFile()) },
    { place: "the service's environment", variables: backendVariables(Deno.env.toObject()) },
  ];
}

export interface Setting {
  readonly value: string;
  /** As `OLLIE_MODEL in the client's environment`. */
  readonly origin: string;
}

export function findSetting(sources: readonly Source[], name: string): Setting | undefined {
  for (const { place, variables } of sources) {
    const value = variables[name];
    if (value !== undefined) return { value, origin: `${name} in ${place}` };
  }
}

/** A server's base URL in one spelling. A bare host gets `/v1`; any other path is kept. */
export function baseUrl({ value, origin }: Setting): string {
  const url = URL.parse(value);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UserError(`${origin} is not an http or https URL, such as http://127.0.0.1:8080/v1`);
  }
  if (url.username || url.password || url.search) {
    throw new UserError(
      `${origin} holds a user, password or query; remove it, and set a key in its own variable`,
    );
  }
  const path = url.pathname.replace(/\/+$/, "").replace(
    /\/(chat\/completions|responses|messages)$/,
    "",
  );
  return url.origin + (path || "/v1");
}

/** Whether `url` names this machine or a private network, where models are slow and free. */
export function isLocalUrl(url: string): boolean {
  const { hostname } = new URL(url);
  return /^(localhost|\[::1\]|.*\.local)$/.test(hostname) ||
    /^((127|10)\.\d+|192\.168|172\.(1[6-9]|2\d|3[01]))\.\d+\.\d+$/.test(hostname);
}
