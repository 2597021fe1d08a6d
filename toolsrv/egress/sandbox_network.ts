/** Joins one sandbox to the proxy and to the ports that its policy forwards. */
import { attempt } from "../../lib/base/errors.ts";
import type { Denial } from "../../lib/sandbox/contract/sandbox.ts";
import { SandboxRefused } from "../../lib/policy/controls.ts";
import type { Connection, Egress, EgressDenial, EgressProxy } from "./egress.ts";
import { formatEndpoint, parseAuthority, parseHostPattern, patternFor } from "../../lib/policy/host_patterns.ts";
import type { GuestLink } from "../../lib/sandbox/guest/client/guest_link.ts";
import { dialLoopback, LOOPBACK, serveLoopback } from "../../lib/host/loopback.ts";
import type { Policy } from "../../lib/policy/policy.ts";
import type { SandboxSpec } from "../../lib/sandbox/grants/spec.ts";
import { splice } from "../../lib/base/sockets.ts";
import { proxyEnvironment } from "../../lib/policy/variables.ts";

const FIRST_INNER_PROXY_PORT = 31280;

export function allowlistOf({ network }: Policy): readonly string[] {
  return typeof network === "object" ? network.allow : [];
}

/** Clients go round the proxy for the loopback, so a port listed there is forwarded as well. */
function loopbackPort(pattern: string): number[] {
  const { host, port } = parseAuthority(pattern) ?? {};
  return port && (host === LOOPBACK || host === "::1") ? [port] : [];
}

/** The host's loopback ports that tools may reach. */
export function reachablePorts(policy: Policy): number[] {
  return [...new Set([...policy.ports?.reach ?? [], ...allowlistOf(policy).flatMap(loopbackPort)])];
}

export function describeDenial({ address, ...endpoint }: EgressDenial): Denial {
  const allow = patternFor({ ...endpoint, host: address ?? endpoint.host });
  const cause = address === undefined
    ? "it is not on the allowlist"
    : `it leads to the private address ${address}`;
  const target = formatEndpoint(endpoint);
  return { allow, message: `the sandbox refused ${target}: ${cause}. --allow ${allow} permits it` };
}

export class SandboxNetwork {
  readonly #allowed: string[];
  readonly #reached = new Set<number>();
  readonly #listeners: Deno.Listener[] = [];
  #egress: Egress | undefined;
  #link: GuestLink | undefined;
  #proxyPort: number | undefined;

  constructor(private readonly spec: SandboxSpec, private readonly proxy: EgressProxy) {
    this.#allowed = [...allowlistOf(spec.policy)];
  }

  get summary(): NonNullable<Policy["network"]> {
    if (this.spec.policy.network === "open") return "open";
    return this.#allowed.length > 0 && this.#egress ? { allow: [...this.#allowed] } : "off";
  }

  get env(): Record<string, string> {
    return this.#proxyPort === undefined ? {} : proxyEnvironment(this.#proxyPort);
  }

  /** For a sandbox that shares the host's loopback. Returns the proxy's port. */
  serveOnHost(): number {
    const egress = this.#openEgress();
    const listener = serveLoopback(0, (client) => egress.serve(client));
    this.#listeners.push(listener);
    return this.#proxyPort = listener.addr.port;
  }

  /** Whether the guest can reach a listener of toolsrv's directly. Ask ahead of `serveInside`. */
  async leaks(link: GuestLink): Promise<boolean> {
    using listener = Deno.listen({ hostname: LOOPBACK, port: 0 });
    return (await link.request({ op: "canary", port: listener.addr.port })).value;
  }

  /** For a sandbox with a network of its own, whose guest relays each connection. */
  async serveInside(link: GuestLink): Promise<void> {
    const { policy } = this.spec;
    const [publish, reach] = [policy.ports?.publish ?? [], reachablePorts(policy)];
    const both = publish.find((port) => reach.includes(port));
    if (both) throw new SandboxRefused(`ports: ${both} is both published and reached; keep one`);
    this.#link = link;
    let port = FIRST_INNER_PROXY_PORT;
    while (publish.includes(port) || reach.includes(port)) port++;
    this.#proxyPort = port;
    const egress = this.#openEgress();
    for (const published of new Set(this.spec.remote ? [] : publish)) {
      const serve = (client: Connection): Promise<void> => splice(client, link.dial(published));
      this.#listeners.push(serveLoopback(published, serve));
    }
    await Promise.all([
      link.listen(port, (client) => egress.serve(client)),
      ...reach.map((each) => this.#reach(each)),
    ]);
  }

  async allow(pattern: string): Promise<void> {
    if (!parseHostPattern(pattern)) {
      throw new SandboxRefused(`${JSON.stringify(pattern)} is not HOST, HOST:PORT or *.DOMAIN`);
    }
    if (this.spec.policy.network === "open" || this.#allowed.includes(pattern)) return;
    if (!this.#egress) {
      throw new SandboxRefused(
        "this sandbox has no proxy, since its substrate cannot enforce an allowlist. " +
          "Start one with --accept network, or see toolsrv doctor",
      );
    }
    if (this.#link) await Promise.all(loopbackPort(pattern).map((port) => this.#reach(port)));
    this.#egress.allow(pattern);
    this.#allowed.push(pattern);
  }

  /** Connects to a server that a tool runs on a published port. */
  async dial(port: number): Promise<Connection> {
    if (!this.spec.policy.ports?.publish?.includes(port)) {
      throw new SandboxRefused(`port ${port} is not published; add it to the policy's ports`);
    }
    return this.#link?.dial(port) ?? await dialLoopback(port);
  }

  takeDenials(): Denial[] {
    return this.#egress?.takeDenials().map(describeDenial) ?? [];
  }

  close(): void {
    for (const listener of this.#listeners.splice(0)) attempt(() => listener.close());
    this.#egress?.close();
  }

  #openEgress(): Egress {
    const { workspace, proxyVariables } = this.spec;
    return this.#egress = this.proxy({ allow: [...this.#allowed], workspace, proxyVariables });
  }

  async #reach(port: number): Promise<void> {
    if (this.#reached.has(port)) return;
    await this.#link?.listen(port, (client) => {
      dialLoopback(port).then((server) => splice(client, server), () => client.close());
    });
    this.#reached.add(port);
  }
}
