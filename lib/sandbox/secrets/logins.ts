/** Rewrites a `.npmrc`, a `.netrc` or pip's config, with a stand-in for each of its tokens. Pure. */
import { Buffer } from "node:buffer";
import { unescape } from "node:querystring";
import { parseAuthority } from "../../policy/host_patterns.ts";
import type { LoginFile } from "../grants/spec.ts";

export interface Login {
  readonly host: string;
  /** Absent in a `.netrc`, whose logins hold on every port. */
  readonly port?: number;
  readonly standIn: string;
  readonly value: string;
  readonly user?: string;
}

export interface Rewritten {
  readonly text: string;
  readonly logins: Login[];
  /** The files of certificates that it names. */
  readonly trusted: string[];
  readonly notes: string[];
}

/** Gives the same stand-in for the same place in the file. */
export type StandInAt = (place: string) => string;

const NPM_TOKEN = /^(?:\/\/([^/\s]+)(\S*?):)?(_authToken|_auth|_password)\s*=\s*(.*)$/i;
const URL_LOGIN = /(https?:\/\/)([^\s/"']+)@([^\s/"'@]+)/g;
/** Tools have a proxy of their own, and a client's key cannot be swapped. */
const LEFT_OUT =
  /^([#;]|(https?[-_])?proxy\s*[=:]|(\/\/\S*:)?(key|otp|\S*(token|password|secret))(\[\])?\s*=)/i;
const TRUSTS = /^(cafile|cert)\s*[=:]\s*"?([~/].*?)"?$/;
const NETRC_WORD = /^[ \t]*#.*|\bmacdef\b[^]*?(?:\n\s*\n|(?![^]))|"((?:\\.|[^"\\])*)"|(\S+)/gm;

const base64 = (text: string): string => Buffer.from(text).toString("base64");
const decoded = (text: string): string => Buffer.from(text, "base64").toString();

class Rewriter implements Omit<Rewritten, "text"> {
  readonly logins: Login[] = [];
  readonly trusted: string[] = [];
  readonly notes: string[] = [];

  constructor(private readonly standInAt: StandInAt) {}

  netrc(text: string): string {
    const words = [...text.matchAll(NETRC_WORD)]
      .flatMap(([, quoted, bare]) => quoted?.replace(/\\(.)/g, "$1") ?? bare ?? []);
    const machines: Record<string, string | undefined>[] = [];
    for (let at = 0; at < words.length; at++) {
      const key = words[at]!;
      if (key === "machine" || key === "default") machines.push({});
      if (key !== "default" && machines.length > 0) machines.at(-1)![key] = words[++at];
    }
    return machines.flatMap(({ machine, login, user = login ?? "", password = "" }) => {
      const { host, port } = parseAuthority(machine ?? "") ?? {};
      if (!host) {
        this.notes.push("a login for no host in particular is left out");
        return [];
      }
      const hide = (value: string, name?: string): string =>
        this.#hide({ host, port, value, user: name }, `${machine} ${this.#countFor(host)}`);
      const [name, secret] = isOnlyFiller(password)
        ? [hide(user), password]
        : [user, hide(password, user)];
      const quoted = /[\s"]/.test(name) ? JSON.stringify(name) : name;
      return `machine ${machine}${name && ` login ${quoted}`}${secret && ` password ${secret}`}\n`;
    }).join("");
  }

  ini(text: string): string {
    const lines = text.split(/\r\n?|\n/);
    const registry =
      lines.map((line) => /^\s*registry\s*=\s*"?(?:\w+:)?\/\/(?:\S*@)?([^/\s"]+)/.exec(line)?.[1])
        .findLast(Boolean) ?? "registry.npmjs.org";
    return lines.flatMap((line) => {
      const bare = line.trim();
      const [, authority, path = "", key, value] = NPM_TOKEN.exec(bare) ?? [];
      if (key) {
        const prefix = authority ? `//${authority}${path}:` : "";
        const hidden = this.#npmToken(authority ?? registry, prefix + key, value!);
        return hidden === undefined ? [] : `${prefix}${key}=${hidden}`;
      }
      const file = TRUSTS.exec(bare)?.[2];
      if (file) this.trusted.push(file);
      return file || LEFT_OUT.test(bare) ? [] : line.replace(URL_LOGIN, this.#urlLogin);
    }).join("\n");
  }

  #npmToken(authority: string, key: string, written: string): string | undefined {
    const { host, port = 443 } = parseAuthority(authority) ?? {};
    const [, quoted, bare] = /^(?:["'](.*?)["']|([^\s;#]*))/.exec(written)!;
    const value = quoted ?? bare!;
    const variable = /^\$\{(\w+)\??\}$/.exec(value)?.[1];
    if (variable) {
      this.notes.push(`its token is in a variable, which --secret ${variable}@${authority} lends`);
      return value;
    }
    if (!host || !value) return undefined;
    const hide = (secret: string): string => this.#hide({ host, port, value: secret }, key);
    if (/_authToken$/i.test(key)) return hide(value);
    if (/_password$/i.test(key)) return base64(hide(decoded(value)));
    const [, user, password] = /^([^:]*):(.*)$/s.exec(decoded(value)) ?? [];
    if (user === undefined) return hide(value);
    return base64(
      isOnlyFiller(password!) ? `${hide(user)}:${password}` : `${user}:${hide(password!)}`,
    );
  }

  #urlLogin = (whole: string, scheme: string, login: string, authority: string): string => {
    const { host, port = scheme === "http://" ? 80 : 443 } = parseAuthority(authority) ?? {};
    if (!host) return scheme + authority;
    if (/\$\{\w+\}$/.test(login)) return whole;
    const [, user = "", password = ""] = /^([^:]*):?(.*)$/s.exec(login)!;
    const hide = (value: string): string =>
      this.#hide({ host, port, value: unescape(value) }, `${authority} ${this.#countFor(host)}`);
    const hidden = isOnlyFiller(password)
      ? hide(user) + login.slice(user.length)
      : `${user}:${hide(password)}`;
    return `${scheme}${hidden}@${authority}`;
  };

  #countFor(host: string): number {
    return this.logins.filter((login) => login.host === host).length;
  }

  #hide(login: Omit<Login, "standIn">, place: string): string {
    if (login.value === "") return "";
    const standIn = this.standInAt(place);
    this.logins.push({ ...login, standIn });
    return standIn;
  }
}

/** With such a password, the user's name is the token. */
const isOnlyFiller = (password: string): boolean => /^(x|x-oauth-basic|api_token)?$/.test(password);

export function rewriteLogins(
  kind: LoginFile["kind"],
  source: string,
  standInAt: StandInAt,
): Rewritten {
  const rewriter = new Rewriter(standInAt);
  const text = kind === "netrc" ? rewriter.netrc(source) : rewriter.ini(source);
  const { logins, trusted, notes } = rewriter;
  return { text, logins, trusted, notes };
}
