/** One sandbox's secrets: what requests get, and what is taken out of replies. */
import { byteString, Replacer } from "../../../lib/base/replacer.ts";
import {
  formatHostPort,
  type HostPattern,
  type HostPort,
  matches,
  parseHostPattern,
} from "../../../lib/policy/host_patterns.ts";
import type { SandboxSpec } from "../../../lib/sandbox/grants/spec.ts";
import { readLogins } from "../../../lib/sandbox/secrets/login_files.ts";
import { isDistinctive, spellingsOf, standInFor } from "../../../lib/sandbox/secrets/stand_ins.ts";
import { smallText } from "../../../lib/host/files/probes.ts";
import type { HeaderField } from "../wire/http_message.ts";
import { ProxyError } from "../wire/proxy_types.ts";
import { carries, type RequestHead, type Secret, whyRefused, withValues } from "./secret_rules.ts";

/** A tool can make any number of Basic credentials from one stand-in. */
const MAX_ENCODED = 200;

interface HostSecret extends Secret {
  readonly hosts: readonly HostPattern[];
}

export class Secrets {
  #lent: HostSecret[] = [];
  #fromFiles: HostSecret[] = [];
  /** Every spelling of each value that was ever held, since a server may repeat an old one. */
  readonly #values = new Map<string, string>();
  readonly #encoded = new Map<string, string>();
  #replacer: Replacer | undefined;
  /** The files of certificates that the granted files name. */
  trusted: string[] = [];

  constructor(
    private readonly spec: SandboxSpec,
    private readonly allows: (target: HostPort) => boolean,
  ) {}

  get all(): HostSecret[] {
    return [...this.#lent, ...this.#fromFiles];
  }

  get env(): Record<string, string> {
    return Object.fromEntries(this.#lent.map(({ name, standIn }) => [name, standIn]));
  }

  /** Puts stand-ins for the secrets in a reply. */
  get replacer(): Replacer {
    return this.#replacer ??= new Replacer([...this.#values, ...this.#encoded]);
  }

  lend(values: Readonly<Record<string, string>>): void {
    this.#lent = Object.entries(this.spec.policy.secrets ?? {}).map(([name, rules]) => {
      const hosts = rules.hosts.map((entry) => parseHostPattern(entry)!);
      return this.#known({
        ...rules,
        name,
        hosts,
        standIn: standInFor(this.spec.home, name, rules),
        value: values[name],
        isFor: (target) => hosts.some((pattern) => matches(pattern, target)),
      });
    });
    this.#readFiles();
  }

  /** Keeps `value`, which the proxy itself sends, out of replies. */
  conceal(value: string, shown: string): void {
    if (this.#values.has(value) || !isDistinctive(value)) return;
    for (const spelling of spellingsOf(value)) this.#values.set(spelling, shown);
    this.#values.set(btoa(value).replace(/=+$/, ""), btoa(shown).replace(/=+$/, ""));
    this.#replacer = undefined;
  }

  /** The request's fields, with the values for `target`. Throws `ProxyError` if one may not go. */
  fill(request: RequestHead, target: HostPort): HeaderField[] {
    this.#readFiles();
    const used = this.all.filter((secret) =>
      secret.isFor(target) && carries(request.fields, secret)
    );
    for (const secret of used) {
      const cause = whyRefused(secret, request);
      if (cause) {
        throw new ProxyError(
          403,
          `the sandbox refused a request to ${formatHostPort(target)}: ${cause}`,
        );
      }
    }
    const { fields, encoded } = withValues(request.fields, used);
    for (const [real, shown] of encoded.filter(([real]) => !this.#encoded.has(real))) {
      if (this.#encoded.size >= MAX_ENCODED) {
        throw new ProxyError(
          403,
          "the sandbox refused a request: its secrets have been used under too many names",
        );
      }
      this.#encoded.set(real, shown);
      this.#replacer = undefined;
    }
    return fields;
  }

  #known(secret: HostSecret): HostSecret {
    const text = secret.value?.trim();
    const value = text && !/\p{Cc}/u.test(text) ? byteString(text) : undefined;
    if (value) this.conceal(value, secret.standIn);
    return { ...secret, value };
  }

  #readFiles(): void {
    const files = this.spec.logins.map((file) => ({ ...file, ...readLogins(file) }));
    // In place, since a mount may show this very file.
    for (const { copy, text } of files) {
      if (smallText(copy) !== text) Deno.writeTextFileSync(copy, text);
    }
    this.trusted = files.flatMap(({ trusted }) => trusted);
    this.#fromFiles = files.flatMap(({ name, logins }) =>
      logins.map(({ host, port, standIn, value }) =>
        this.#known({
          name: `the token in ~/${name}`,
          standIn,
          value,
          hosts: [{ host, wildcard: false, ports: [] }],
          isFor: (target) =>
            target.host === host && (port ?? target.port) === target.port && this.allows(target),
        })
      )
    );
  }
}
