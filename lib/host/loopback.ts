/** TCP on this machine's own loopback. */
import { attempt } from "../base/errors.ts";
import type { Socket } from "../base/sockets.ts";

export const LOOPBACK = "127.0.0.1";

function withoutDelay(connection: Deno.TcpConn): Deno.TcpConn {
  attempt(() => connection.setNoDelay(true));
  return connection;
}

export function dialLoopback(port: number): Promise<Socket> {
  return Deno.connect({ hostname: LOOPBACK, port })
    .catch(() => Deno.connect({ hostname: "::1", port }))
    .then(withoutDelay);
}

/** Serves each connection until the listener is closed. Closes a connection if `serve` fails. */
export function serveLoopback(
  port: number,
  serve: (client: Socket) => Promise<void>,
): Deno.TcpListener {
  const listener = Deno.listen({ hostname: LOOPBACK, port });
  (async () => {
    for await (const client of listener) {
      Promise.try(serve, withoutDelay(client)).catch(() => attempt(() => client.close()));
    }
  })().catch(() => {});
  return listener;
}
