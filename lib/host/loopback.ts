/** TCP on this machine's own loopback. */
import { attempt, messageOf } from "../base/errors.ts";
import { SandboxRefused } from "../policy/controls.ts";
import type { Connection } from "../../toolsrv/egress/egress.ts";

export const LOOPBACK = "127.0.0.1";

function withoutDelay(connection: Deno.TcpConn): Deno.TcpConn {
  attempt(() => connection.setNoDelay(true));
  return connection;
}

export function dialLoopback(port: number): Promise<Connection> {
  return Deno.connect({ hostname: LOOPBACK, port })
    .catch(() => Deno.connect({ hostname: "::1", port }))
    .then(withoutDelay);
}

/** Serves each connection until the listener is closed. One whose `serve` fails is closed. */
export function serveLoopback(
  port: number,
  serve: (client: Connection) => Promise<void>,
): Deno.TcpListener {
  let listener: Deno.TcpListener;
  try {
    listener = Deno.listen({ hostname: LOOPBACK, port });
  } catch (error) {
    throw new SandboxRefused(
      `ports: ${port} cannot be published (${messageOf(error)}); free it, or use another`,
    );
  }
  (async () => {
    for await (const client of listener) {
      Promise.try(serve, withoutDelay(client)).catch(() => attempt(() => client.close()));
    }
  })().catch(() => {});
  return listener;
}
