import { UserError } from "../../../../lib/base/errors.ts";
import type { Backend, ListedModel } from "../backend.ts";
import type { Endpoint } from "./errors.ts";
import { withFallbacks } from "./fallbacks.ts";
import { credentialFor, type ProviderVariables } from "../keys.ts";
import { FREE, priced, statedPrice } from "../prices.ts";
import { type Adapter, patienceFor, retrying } from "./retry.ts";
import { baseUrl, findSetting, isLocalUrl, type Sources } from "../settings.ts";

/** What sets one kind of model server apart. */
export interface Provider {
  readonly name: string;
  readonly variables: ProviderVariables;
  readonly dialect?: Endpoint["dialect"];
  /** The service at the default URL, when that is a hosted one. */
  readonly hosted?: { readonly title: string; readonly defaultModel: string };
  /** Respells a base URL for this API. */
  respell?(url: string): string;
  /** Whether a local server passes this model's requests on to a paid service. */
  relays?(model: string): boolean;
  /** The chat models, with the best default first. */
  list(endpoint: Endpoint, signal: AbortSignal): Promise<ListedModel[]>;
  adapter(endpoint: Endpoint, model: string, sources: Sources): Adapter;
}

export function servedBackend(provider: Provider): Backend {
  const { name, variables, dialect, hosted } = provider;

  function endpointAt(chosen: string | undefined, sources: Sources): Endpoint {
    const setting = findSetting(sources, variables.url);
    const given = chosen ?? (setting ? baseUrl(setting) : variables.defaultUrl);
    const url = provider.respell?.(given) ?? given;
    const credential = credentialFor(url, sources, variables);
    if (hosted && url === variables.defaultUrl && !credential.key) {
      throw new UserError(
        `${hosted.title} needs a key, and nothing was sent to it. ${credential.advice} ` +
          `For another server, set ${variables.url}.`,
      );
    }
    return { url, dialect, ...credential };
  }

  async function defaultModel(endpoint: Endpoint, signal: AbortSignal): Promise<string> {
    if (hosted && endpoint.url === variables.defaultUrl) return hosted.defaultModel;
    const names = (await provider.list(endpoint, signal))
      .filter(({ name, callsTools }) => callsTools !== false && !provider.relays?.(name))
      .map(({ name }) => name);
    // Which of a hosted service's many models to pay for is the user's decision.
    if (names[0] && (names.length === 1 || isLocalUrl(endpoint.url))) return names[0];
    throw new UserError(
      names.length === 0
        ? `${endpoint.url} offers no chat model that can call tools; install one there, or set OLLIE_MODEL`
        : `set OLLIE_MODEL to a model of ${endpoint.url}, such as ${names.slice(0, 5).join(", ")}`,
    );
  }

  return {
    variables,

    async choose(wanted, sources, signal) {
      const endpoint = endpointAt(wanted.url, sources);
      const model = wanted.model ?? await defaultModel(endpoint, signal);
      return { backend: name, model, url: endpoint.url };
    },

    open({ url, model }, sources) {
      const endpoint = endpointAt(url, sources);
      const free = isLocalUrl(endpoint.url) && !provider.relays?.(model);
      const price = statedPrice(model, sources) ?? (free ? FREE : undefined);
      const adapter = provider.adapter(endpoint, model, sources);
      const patient = retrying(
        withFallbacks(adapter, `${name} ${endpoint.url} ${model}`),
        endpoint,
        patienceFor(endpoint.url, sources),
      );
      return {
        async complete(request, emit, signal) {
          const completion = await patient.complete(request, emit, signal);
          return { ...completion, usage: priced(completion.usage, price) };
        },
      };
    },

    list: ({ url }, sources, signal) => provider.list(endpointAt(url, sources), signal),
  };
}
