/** Joins one sandbox to the proxy and to the ports that its policy forwards. */
import { attempt } from "../../lib/base/errors.ts";
import { type Socket, splice } from "../../lib/base/sockets.ts";
import { dialLoopback, LOOPBACK, serveLoopback } from "../../lib/host/loopback.ts";
import { SandboxRefused } from "../../lib/policy/controls.ts";
import { grantedRemotes } from "../../lib/policy/git_grants.ts";
import { formatHostPort, parseHostPattern } from "../../lib/policy/host_patterns.ts";
import {
  allowlistOf,
  loopbackPort,
  publishPort,
  reachablePorts,
} from "../../lib/policy/network.ts";
import type { Policy } from "../../lib/policy/policy.ts";
import { proxyEnvironment, secretNames } from "../../lib/policy/variables.ts";
import type { Denial } from "../../lib/protocol/reports.ts";
import type { Asker, GuestPorts, SandboxNetwork } from "../../lib/sandbox/contract/network.ts";
import type { LentCredentials, SandboxSpec } from "../../lib/sandbox/grants/spec.ts";
import type { Credentials } from "./credentials.ts";
import { Names } from "./names.ts";
import { type Egress, openEgress } from "./proxy.ts";
import { describeDenial } from "./wire/proxy_types.ts";

const FIRST_INNER_PROXY_PORT = 31280;

class ProxiedNetwork implements SandboxNetwork {
  readonly #allowed: string[];
  /** By port, its listener inside, also while that is being opened. */
  readonly #reached = new Map<number, Promise<void>>();
  readonly #listeners: Deno.Listener[] = [];
  #egress: Egress | undefined;
  #guest: GuestPorts | undefined;
  #names: Names | undefined;
  #asker: Asker | undefined;
  #proxyPort: number | undefined;
  #isTransparent = false;
  #credentials: Credentials | undefined;

  constructor(private readonly spec: SandboxSpec) {
    this.#allowed = [...allowlistOf(spec.policy)];
  }

  get summary(): NonNullable<Policy["network"]> {
    if (this.spec.policy.network === "open") return "open";
    return this.#allowed.length > 0 && this.#egress ? { allow: [...this.#allowed] } : "off";
  }

  get env(): Record<string, string> {
    return this.#proxyPort === undefined
      ? {}
      : proxyEnvironment(this.#proxyPort, this.#proxiedLoopback);
  }

  get credentials(): readonly string[] {
    return this.#credentials?.described ?? [];
  }

  /** On a loopback that tools share with the host, only the proxy's variables lead them to it. */
  get #proxiedLoopback(): string[] {
    return this.#guest ? [] : this.#credentials?.hosts.map(({ host }) => host) ?? [];
  }

  serveOnHost(): number {
    const egress = this.#openEgress();
    const listener = serveLoopback(0, (client) => egress.serve(client));
    this.#listeners.push(listener);
    return this.#proxyPort = listener.addr.port;
  }

  async serveInside(
    guest: GuestPorts,
    addAddress?: (address: string) => Promise<boolean>,
  ): Promise<boolean> {
    const { policy } = this.spec;
    const [publish, reach] = [policy.ports?.publish ?? [], reachablePorts(policy)];
    const both = publish.find((port) => reach.includes(port));
    if (both) throw new SandboxRefused(`ports: ${both} is both published and reached; keep one`);
    this.#guest = guest;
    let port = FIRST_INNER_PROXY_PORT;
    while (publish.includes(port) || reach.includes(port)) port++;
    this.#proxyPort = port;
    const egress = this.#openEgress();
    for (const published of new Set(this.spec.remote ? [] : publish)) {
      const serve = (client: Socket): Promise<void> => splice(client, guest.dial(published));
      this.#listeners.push(publishPort(published, serve));
    }
    const names = this.#names = new Names(guest, egress, addAddress);
    const [isTransparent] = await Promise.all([
      guest.serveNames((name) => names.resolve(name)).then(() => true, () => false),
      guest.listen(port, (client) => egress.serve(client)),
      ...reach.map((each) => this.#reach(each)),
      ...this.#allowed.map((entry) => names.allow(entry)),
    ]);
    return this.#isTransparent = isTransparent;
  }

  async lend(lent: LentCredentials): Promise<void> {
    const { spec } = this;
    const isNeeded =
      secretNames(spec.policy).length + spec.logins.length + grantedRemotes(lent).length > 0;
    if (!isNeeded && !this.#credentials) return;
    if (!this.#egress && spec.policy.network === "open") this.serveOnHost();
    const egress = this.#egress;
    if (!egress) return;
    const { Credentials } = await import("./credentials.ts");
    this.#credentials ??= new Credentials(spec, {
      allows: egress.allows,
      ask: async (grant, reason) => await this.#asker?.ask(grant, reason, "push"),
    });
    await this.#credentials.lend(lent);
    const ports = this.#credentials.hosts.flatMap(({ host, ports }) =>
      ports.flatMap((port) => loopbackPort(formatHostPort({ host, port })))
    );
    if (this.#guest) {
      await Promise.all(ports.filter((port) => port !== 80).map((port) => this.#reach(port)));
    }
  }

  credentialEnv(common: Readonly<Record<string, string>>): Record<string, string> {
    return {
      ...this.env,
      ...this.#credentials?.env(common, this.#proxyPort!, this.#isTransparent),
    };
  }

  askThrough(asker: Asker): void {
    this.#asker = asker;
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
    if (this.#guest) await Promise.all(loopbackPort(pattern).map((port) => this.#reach(port)));
    this.#egress.allow(pattern);
    this.#allowed.push(pattern);
    await this.#names?.allow(pattern);
  }

  async dial(port: number): Promise<Socket> {
    if (!this.spec.policy.ports?.publish?.includes(port)) {
      throw new SandboxRefused(`port ${port} is not published; add it to the policy's ports`);
    }
    return this.#guest?.dial(port) ?? await dialLoopback(port);
  }

  takeDenials(hasFailed = false): Denial[] {
    return [
      ...this.#egress?.takeDenials().map(describeDenial) ?? [],
      ...this.#credentials?.takeDenials(hasFailed) ?? [],
    ];
  }

  close(): void {
    for (const listener of this.#listeners.splice(0)) attempt(() => listener.close());
    this.#egress?.close();
  }

  #openEgress(): Egress {
    const { workspace, proxyVariables, policy } = this.spec;
    const asker: Asker = {
      isListening: () => this.#asker?.isListening() ?? false,
      ask: async (pattern, reason) => await this.#asker?.ask(pattern, reason),
    };
    return this.#egress = openEgress({
      allow: [...this.#allowed],
      workspace,
      proxyVariables,
      asker,
      isOpen: policy.network === "open",
      interceptor: () => this.#credentials,
    });
  }

  #reach(port: number): Promise<void> {
    const listening = this.#reached.get(port) ??
      this.#guest!.listen(port, (client) => this.#forward(client, port)).catch((error) => {
        this.#reached.delete(port);
        throw error;
      });
    this.#reached.set(port, listening);
    return listening;
  }

  #forward(client: Socket, port: number): void {
    const host = ["localhost", LOOPBACK].find((host) => this.#credentials?.claims({ host, port }));
    if (host) this.#egress!.serve(client, { host, port });
    else dialLoopback(port).then((server) => splice(client, server), () => client.close());
  }
}

export const openNetwork = (spec: SandboxSpec): SandboxNetwork => new ProxiedNetwork(spec);
