import { lookup } from "node:dns/promises";
import { attempt } from "../../lib/base/errors.ts";
import type { Socket } from "../../lib/base/sockets.ts";
import { BufferedSocket } from "./buffered_socket.ts";
import { logDecision } from "./decision_log.ts";
import { Dialer } from "./dialer.ts";
import { serveHttp } from "./http.ts";
import type { ProxyDeps, SandboxRules } from "./proxy_types.ts";
import { serveSocks, SOCKS_VERSION } from "./socks.ts";

const REAL: ProxyDeps = {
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

/** Tells the protocol by the first byte. `ended` closes whatever was opened for this client. */
export async function serveClient(
  connection: Socket,
  share: SandboxRules,
  replaced: Partial<ProxyDeps>,
  ended: AbortSignal,
): Promise<void> {
  const outside = { ...REAL, ...replaced };
  const client = new BufferedSocket(connection);
  const dialer = new Dialer(share, outside, ended);
  const timer = setTimeout(() => attempt(() => client.close()), outside.handshakeMs);
  try {
    const serve = await client.peek() === SOCKS_VERSION ? serveSocks : serveHttp;
    await serve(client, (target, protocol) => {
      clearTimeout(timer);
      return dialer.open(target, protocol);
    });
  } finally {
    clearTimeout(timer);
  }
}
