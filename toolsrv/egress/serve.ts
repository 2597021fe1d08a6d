import { lookup } from "node:dns/promises";
import { attempt } from "../../lib/base/errors.ts";
import type { Socket } from "../../lib/base/sockets.ts";
import type { HostPort } from "../../lib/policy/host_patterns.ts";
import { BufferedSocket } from "./wire/buffered_socket.ts";
import { logDecision } from "./decision_log.ts";
import { Dialer, type Open } from "./dialer.ts";
import { serveHttp } from "./http.ts";
import type { ProxyDeps, SandboxRules } from "./wire/proxy_types.ts";
import type { Interceptor } from "./wire/interceptor.ts";
import { serveSocks, SOCKS_VERSION } from "./socks.ts";

const DEFAULT_DEPS: ProxyDeps = {
  // The system's resolver, so that /etc/hosts and a VPN's names count.
  resolve: async (name) => (await lookup(name, { all: true })).map(({ address }) => address),
  async dial({ host: hostname, port }, { signal, tls }) {
    const connection = await Deno.connect({ hostname, port, signal });
    attempt(() => connection.setNoDelay(true));
    return tls ? Deno.startTls(connection, { hostname }) : connection;
  },
  log: logDecision,
  handshakeMs: 30_000,
};

/**
 * Serves one client, by the protocol that its first byte shows, or with none if it dialled the
 * address that stands for `direct`. `ended` closes what it opened.
 */
export async function serveClient(
  connection: Socket,
  rules: SandboxRules,
  overrides: Partial<ProxyDeps>,
  ended: AbortSignal,
  { direct, interceptor }: { direct?: HostPort; interceptor?: Interceptor },
): Promise<void> {
  const deps = { ...DEFAULT_DEPS, ...overrides };
  const client = new BufferedSocket(connection);
  const dialer = new Dialer(rules, deps, ended, interceptor);
  if (direct) return await (await dialer.open(direct, "direct")).relay(client);
  const timer = setTimeout(() => attempt(() => client.close()), deps.handshakeMs);
  try {
    const open: Open = (target, protocol) => {
      clearTimeout(timer);
      return dialer.open(target, protocol);
    };
    if (await client.peek() === SOCKS_VERSION) return await serveSocks(client, open);
    await serveHttp(client, {
      open,
      checkPlain: interceptor?.checkPlain.bind(interceptor),
      serveGit: interceptor && ((json) => {
        clearTimeout(timer);
        return interceptor.serveGit(client, json, ended);
      }),
    });
  } finally {
    clearTimeout(timer);
  }
}
