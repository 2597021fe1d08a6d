/**
 * Runs TLS over any byte stream. Deno does so only on its own TCP connections, so the bytes take a
 * turn through the loopback. `node:tls` needs none, but has no back-pressure.
 */
import { attempt } from "../../../lib/base/errors.ts";
import { type Socket, splice } from "../../../lib/base/sockets.ts";
import { LOOPBACK } from "../../../lib/host/loopback.ts";

const alpnProtocols = ["http/1.1"];

/** Joins `stream` to a new connection to `listener`, and returns that connection's other end. */
async function through<T extends Deno.Conn<Deno.NetAddr>>(
  listener: Deno.Listener<T, Deno.NetAddr>,
  stream: Socket,
): Promise<{ end: T; ended: Promise<void> }> {
  using _closed = listener;
  const near = await Deno.connect({ hostname: LOOPBACK, port: listener.addr.port });
  near.setNoDelay(true);
  const ended = splice(stream, near);
  for (;;) {
    const end = await listener.accept();
    const { hostname, port } = end.remoteAddr;
    // Any other program of this machine may have connected first.
    if (hostname === LOOPBACK && port === near.localAddr.port) return { end, ended };
    end.close();
  }
}

/** The server's side. `ended` resolves once all that was written has reached `client`. */
export function acceptTls(
  client: Socket,
  leaf: Deno.TlsCertifiedKeyPem,
): Promise<{ end: Deno.TlsConn; ended: Promise<void> }> {
  return through(Deno.listenTls({ hostname: LOOPBACK, port: 0, alpnProtocols, ...leaf }), client);
}

/** The client's side. Throws unless the server's certificate is sound, and is for `hostname`. */
export async function connectTls(
  server: Socket,
  hostname: string,
  caCerts: string[],
): Promise<Deno.TlsConn> {
  const { end } = await through(Deno.listen({ hostname: LOOPBACK, port: 0 }), server);
  end.setNoDelay(true);
  const secured = await Deno.startTls(end, { hostname, caCerts, alpnProtocols });
  await secured.handshake().catch((error) => {
    attempt(() => secured.close());
    throw error;
  });
  return secured;
}
