import { UserError } from "../../../lib/base/errors.ts";
import { findSetting, type Setting, type Source, type Sources } from "./settings.ts";

/** The variables through which one provider is reached. */
export interface ProviderVariables {
  readonly url: string;
  readonly key: string;
  /** The provider's own names, which other programs read too. */
  readonly usualUrl?: string;
  readonly usualKey?: string;
  readonly defaultUrl: string;
}

export interface Credential {
  readonly key?: Setting;
  /** What to tell a user whose request was rejected. */
  readonly advice: string;
}

function* candidates(sources: Sources, names: ProviderVariables): Generator<[Setting, string]> {
  const [client, file, service] = sources;
  // A stored key never follows a URL that someone exported for one run.
  const urlSources: [Source, Source[]][] = [
    [client, [client, file, service]],
    [file, [file]],
    [service, [service, file]],
  ];
  for (const [source, places] of urlSources) {
    const own = findSetting([source], names.key);
    if (own) yield [own, findSetting(places, names.url)?.value ?? names.defaultUrl];
    const usual = names.usualKey && findSetting([source], names.usualKey);
    const usualUrl = names.usualUrl && source.variables[names.usualUrl];
    if (usual) yield [usual, usualUrl ?? names.defaultUrl];
  }
}

/** The strongest key that was meant for the server at `url`. No other key is ever sent there. */
export function credentialFor(url: string, sources: Sources, names: ProviderVariables): Credential {
  let withheld = "";
  for (const [key, meantFor] of candidates(sources, names)) {
    const server = URL.parse(meantFor)?.origin;
    if (server !== new URL(url).origin) {
      withheld ||= ` (${key.origin} is for ${server ?? "another server"})`;
    } else if (/[^\x21-\x7e]/.test(key.value)) {
      throw new UserError(`${key.origin} holds a space or a special character; copy the key again`);
    } else {
      return { key, advice: `The key came from ${key.origin}; check or replace it there.` };
    }
  }
  const beside = url === names.defaultUrl ? "" : ` beside ${names.url}`;
  return { advice: `No key was sent${withheld}. Set ${names.key}${beside}.` };
}
