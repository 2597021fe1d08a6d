/** Stands between a tool and a host that has a secret, with TLS on each side. */
import { attempt, ignore, messageOf } from "../../../lib/base/errors.ts";
import type { Replacer } from "../../../lib/base/replacer.ts";
import { splice } from "../../../lib/base/sockets.ts";
import { formatHostPort } from "../../../lib/policy/host_patterns.ts";
import { acceptTls, connectTls } from "../tls/sessions.ts";
import { BufferedSocket } from "../wire/buffered_socket.ts";
import type { Reporter, Tunnel } from "../wire/interceptor.ts";
import { ProxyError } from "../wire/proxy_types.ts";
import { NO_HTTP2, serveExchange } from "./exchange.ts";
import { FarEnd, type Forward, type Reply, type Request } from "./far_end.ts";

const TLS_HANDSHAKE = 0x16;

export interface Interception extends Reporter {
  leaf(): Promise<Deno.TlsCertifiedKeyPem>;
  roots(): string[];
  handle(request: Request, forward: Forward): Promise<Reply>;
  replacer(): Replacer;
}

function explainClient(place: string, error: unknown, { deny, suspect }: Reporter): void {
  const way = "To give it the real value, use --allow and env.pass in place of the secret";
  if (/protocol/i.test(messageOf(error))) {
    return deny({ message: `the sandbox refused a client of ${place} that ${NO_HTTP2}. ${way}` });
  }
  suspect(
    `a client of ${place} did not take the certificate by which the proxy adds your credentials. ` +
      `If it has its own list of certificates, point it at $SSL_CERT_FILE. If it pins one, it cannot work. ${way}`,
  );
}

export async function intercept(
  { client, server, target, mayPass }: Tunnel,
  how: Interception,
): Promise<void> {
  const first = await Promise.race([client.peek(), server.peek().then(ignore)]).catch(ignore);
  if (first !== TLS_HANDSHAKE) return mayPass ? await splice(client, server) : undefined;
  const place = formatHostPort(target);
  const { end, ended } = await acceptTls(client, await how.leaf());
  using far = new FarEnd(() =>
    connectTls(server, target.host, how.roots()).catch((error) => {
      const remedy = /certificate/i.test(messageOf(error))
        ? ". If your company signed it, name its CA's file, outside the workspace, in SSL_CERT_FILE"
        : "";
      const cause = /CaUsedAsEndEntity/.test(messageOf(error))
        ? "its certificate is a CA's own, and a server needs one with CA:FALSE"
        : messageOf(error) + remedy;
      throw new ProxyError(
        502,
        `nothing was sent to ${place}, since TLS with it failed: ${cause}`,
      );
    })
  );
  const plain = new BufferedSocket(end);
  try {
    await end.handshake().then(() => plain.peek()).then(
      () =>
        serveExchange(plain, {
          target,
          far,
          handle: (request) => how.handle(request, (each) => far.forward(each)),
          replacer: how.replacer,
          refused: ({ message }) => how.deny({ message }),
        }),
      (error) => explainClient(place, error, how),
    );
  } finally {
    attempt(() => end.close());
    await ended;
  }
}
