import { UserError } from "../../../../lib/base/errors.ts";
import type { Backend, ListedModel } from "../backend.ts";
import { credentialFor, type ProviderVariables } from "../keys.ts";
import { configuredPrice, FREE, withCost } from "../prices.ts";
import { baseUrl, findSetting, isLocalUrl, type SettingSources } from "../settings.ts";
import type { ModelServer } from "./errors.ts";
import { withFallbacks } from "./fallbacks.ts";
import { type Adapter, retryTimingFor, withRetries } from "./retry.ts";

/** What differs between providers that are reached over HTTP. */
export interface Provider {
  readonly name: string;
  readonly variables: ProviderVariables;
  readonly dialect?: ModelServer["dialect"];
  /** The service at the default URL, when that is a hosted one. */
  readonly hosted?: { readonly title: string; readonly defaultModel: string };
  /** Rewrites a base URL into the form that this API needs. */
  normalizeUrl?(url: string): string;
  /** Whether a local server passes this model's requests on to a paid service. */
  isRelayed?(model: string): boolean;
  /** The chat models, with the best default first. */
  list(server: ModelServer, signal: AbortSignal): Promise<ListedModel[]>;
  adapter(server: ModelServer, model: string, sources: SettingSources): Adapter;
}

export function httpBackend(provider: Provider): Backend {
  const { name, variables, dialect, hosted } = provider;

  function serverAt(chosen: string | undefined, sources: SettingSources): ModelServer {
    const setting = findSetting(sources, variables.url);
    const given = chosen ?? (setting ? baseUrl(setting) : variables.defaultUrl);
    const url = provider.normalizeUrl?.(given) ?? given;
    const credential = credentialFor(url, sources, variables);
    if (hosted && url === variables.defaultUrl && !credential.key) {
      throw new UserError(
        `${hosted.title} needs a key, and nothing was sent to it. ${credential.advice} ` +
          `For another server, set ${variables.url}.`,
      );
    }
    return { url, dialect, ...credential };
  }

  async function defaultModel(server: ModelServer, signal: AbortSignal): Promise<string> {
    if (hosted && server.url === variables.defaultUrl) return hosted.defaultModel;
    const names = (await provider.list(server, signal))
      .filter(({ name, callsTools }) => callsTools !== false && !provider.isRelayed?.(name))
      .map(({ name }) => name);
    // Which of a hosted service's many models to pay for is the user's decision.
    if (names[0] && (names.length === 1 || isLocalUrl(server.url))) return names[0];
    throw new UserError(
      names.length === 0
        ? `${server.url} offers no chat model that can call tools; install one there, or set OLLIE_MODEL`
        : `set OLLIE_MODEL to a model of ${server.url}, such as ${names.slice(0, 5).join(", ")}`,
    );
  }

  return {
    variables,

    async choose(wanted, sources, signal) {
      const server = serverAt(wanted.url, sources);
      const model = wanted.model ?? await defaultModel(server, signal);
      return { backend: name, model, url: server.url };
    },

    open({ url, model }, sources) {
      const server = serverAt(url, sources);
      const free = isLocalUrl(server.url) && !provider.isRelayed?.(model);
      const price = configuredPrice(model, sources) ?? (free ? FREE : undefined);
      const adapter = provider.adapter(server, model, sources);
      const retried = withRetries(
        withFallbacks(adapter, `${name} ${server.url} ${model}`),
        server,
        retryTimingFor(server.url, sources),
      );
      return {
        async complete(request, emit, signal) {
          const completion = await retried.complete(request, emit, signal);
          return { ...completion, usage: withCost(completion.usage, price) };
        },
      };
    },

    list: ({ url }, sources, signal) => provider.list(serverAt(url, sources), signal),
  };
}
