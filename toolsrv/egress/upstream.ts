/** The operator's upstream proxy. Its URL may hold a password, so no message quotes it. */
import { Buffer } from "node:buffer";
import { unescape } from "node:querystring";
import {
  canonicalHost,
  formatHostPort,
  type HostPort,
  isAddress,
  parseAuthority,
} from "../../lib/policy/host_patterns.ts";
import { isInRange, isLoopback } from "./addresses.ts";
import type { BufferedSocket } from "./wire/buffered_socket.ts";
import { formatHead, type HeaderField, readHead, statusOf } from "./wire/http_message.ts";
import type { Protocol, SandboxRules } from "./wire/proxy_types.ts";
import { askSocksProxy } from "./socks.ts";

const SCHEMES: Readonly<Record<string, Pick<Upstream, "kind" | "port">>> = {
  "http:": { kind: "http", port: 80 },
  "https:": { kind: "https", port: 443 },
  "socks5:": { kind: "socks5", port: 1080 },
  "socks5h:": { kind: "socks5", port: 1080 },
};

export interface Upstream extends HostPort {
  readonly kind: "http" | "https" | "socks5";
  readonly login?: readonly [user: string, password: string];
}

function exempts(entry: string, target: HostPort): boolean {
  if (entry === "*") return true;
  if (entry.includes("/")) return isInRange(target.host, entry);
  const { host, port = target.port } = parseAuthority(entry.replace(/^\*?\./, "")) ?? {};
  if (host === undefined || port !== target.port) return false;
  return target.host === host || (!isAddress(host) && target.host.endsWith(`.${host}`));
}

/** Throws for a malformed variable, since connecting directly could break a company's policy. */
export function chooseUpstream(
  variables: SandboxRules["proxyVariables"],
  target: HostPort,
  protocol: Protocol,
): Upstream | undefined {
  const read = (name: string) => (variables[name.toLowerCase()] || variables[name] || "").trim();
  const exempt = read("NO_PROXY").split(/[\s,]+/).some((entry) => exempts(entry, target));
  if (exempt || isLoopback(target.host)) return undefined;
  const plain = protocol === "http" || target.port === 80;
  const name = [plain ? "HTTP_PROXY" : "HTTPS_PROXY", "ALL_PROXY"].find(read);
  if (name === undefined) return undefined;
  const url = URL.parse(read(name).includes("://") ? read(name) : `http://${read(name)}`);
  const [scheme, host] = url ? [SCHEMES[url.protocol], canonicalHost(url.hostname)] : [];
  if (!url || !scheme || !host) {
    throw new Error(`the host's ${name} is not an http://, https:// or socks5:// URL; mend it`);
  }
  return {
    kind: scheme.kind,
    host,
    port: Number(url.port) || scheme.port,
    ...url.username && { login: [unescape(url.username), unescape(url.password)] },
  };
}

export function loginFields({ login }: Upstream): HeaderField[] {
  if (!login) return [];
  return [["Proxy-Authorization", `Basic ${Buffer.from(login.join(":")).toString("base64")}`]];
}

export async function openTunnel(
  proxy: BufferedSocket,
  upstream: Upstream,
  target: HostPort,
): Promise<void> {
  if (upstream.kind === "socks5") return askSocksProxy(proxy, target, upstream.login);
  const authority = formatHostPort(target);
  const fields: HeaderField[] = [["Host", authority], ...loginFields(upstream)];
  await proxy.send(formatHead({ start: `CONNECT ${authority} HTTP/1.1`, fields }));
  const status = statusOf(await readHead(proxy));
  if (status === 407) throw new Error("it answered 407; check the user and password in its URL");
  if (status < 200 || status > 299) throw new Error(`it answered ${status}`);
}
