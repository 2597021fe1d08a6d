/** Opens outbound connections: checks the allowlist, resolves once, vets the address, dials. */
import { attempt, messageOf } from "../../lib/base/errors.ts";
import { unlessAborted } from "../../lib/base/waiting.ts";
import { type Socket, splice } from "../../lib/base/sockets.ts";
import {
  canonicalHost,
  formatHostPort,
  holdsCredentials,
  type HostPort,
  isAddress,
} from "../../lib/policy/host_patterns.ts";
import { isPublic } from "./addresses.ts";
import { BufferedSocket } from "./wire/buffered_socket.ts";
import type { HeaderField } from "./wire/http_message.ts";
import type { Interceptor } from "./wire/interceptor.ts";
import {
  type Decision,
  describeDenial,
  type EgressDenial,
  type Protocol,
  type ProxyDeps,
  ProxyError,
  type SandboxRules,
} from "./wire/proxy_types.ts";
import { chooseUpstream, loginFields, openTunnel, type Upstream } from "./upstream.ts";

/** How long to wait on one address before also trying the next (RFC 8305). */
const HEAD_START_MS = 250;
const MAX_ADDRESSES = 16;

export interface Dialed extends Pick<Decision, "address" | "via"> {
  readonly server: BufferedSocket;
  /** Set when `server` is an HTTP proxy, which needs the absolute URL and these header fields. */
  readonly proxyFields?: readonly HeaderField[];
}

export interface Opened extends Dialed {
  /** Joins a tool to `server`, until both have ended. */
  relay(client: BufferedSocket): Promise<void>;
}

/** Connects to `target`. Throws `ProxyError`. */
export type Open = (target: HostPort, protocol: Protocol) => Promise<Opened>;

class Denied extends ProxyError {
  constructor(readonly denial: EgressDenial) {
    super(403, describeDenial(denial).message);
  }
}

function onAbort(signal: AbortSignal, action: () => void): void {
  if (signal.aborted) action();
  else signal.addEventListener("abort", action, { once: true });
}

/** Dials for one client connection, and closes what it opened when `ended` aborts. */
export class Dialer {
  constructor(
    private readonly rules: SandboxRules,
    private readonly deps: ProxyDeps,
    private readonly ended: AbortSignal,
    private readonly interceptor?: Interceptor,
  ) {}

  async open(target: HostPort, protocol: Protocol): Promise<Opened> {
    try {
      const dialed = await this.#try(target, protocol);
      return { ...dialed, relay: (client) => this.#relay(client, dialed, target) };
    } catch (error) {
      if (!(error instanceof Denied)) throw error;
      if (await unlessAborted(this.rules.refuse(error.denial), this.ended)) {
        return await this.open(target, protocol);
      }
      const { workspace } = this.rules;
      this.deps.log({
        workspace,
        protocol,
        ...target,
        decision: "denied",
        address: error.denial.address,
      });
      throw error;
    }
  }

  #relay(client: BufferedSocket, { server, address }: Dialed, target: HostPort): Promise<void> {
    if (!this.interceptor?.claims(target)) return splice(client, server);
    const mayPass = this.rules.allows(target) && (!address || this.#mayDial(address, target.port));
    return this.interceptor.relay({ client, server, target, mayPass });
  }

  #mayDial(host: string, port: number): boolean {
    return isPublic(host) || this.rules.allows({ host, port });
  }

  async #try(target: HostPort, protocol: Protocol): Promise<Dialed> {
    const request = { workspace: this.rules.workspace, protocol, ...target };
    const timeout = Promise.withResolvers<never>();
    const timer = setTimeout(() => timeout.reject(new Error("timed out")), this.deps.handshakeMs);
    onAbort(this.ended, () => timeout.reject(new Error("the sandbox ended")));
    try {
      const route = await Promise.race([this.#route(target, protocol), timeout.promise]);
      this.deps.log({ ...request, decision: "allowed", address: route.address, via: route.via });
      return route;
    } catch (error) {
      if (error instanceof Denied) throw error;
      this.deps.log({ ...request, decision: "failed" });
      const cause = messageOf(error);
      throw new ProxyError(502, `${formatHostPort(target)} is allowed, but unreachable: ${cause}`);
    } finally {
      clearTimeout(timer);
    }
  }

  async #route(target: HostPort, protocol: Protocol): Promise<Dialed> {
    const isNamed = protocol !== "http" && !!this.interceptor?.names(target);
    if (!isNamed && !this.rules.allows(target)) throw new Denied(target);
    const upstream = chooseUpstream(this.rules.proxyVariables, target, protocol);
    if (upstream) return this.#through(upstream, target, protocol);
    const { host, port } = target;
    const found = (isAddress(host) ? [host] : await this.deps.resolve(host))
      .flatMap((text) => canonicalHost(text) ?? []).filter(isAddress);
    if (found.length === 0) throw new Error("the name has no address");
    const vetted = found.filter((host) =>
      this.#mayDial(host, port) || (isNamed && !holdsCredentials(host))
    );
    if (vetted.length === 0) throw new Denied({ ...target, address: found[0] });
    return this.#dialFirst([...new Set(vetted)].slice(0, MAX_ADDRESSES), port);
  }

  async #through(upstream: Upstream, target: HostPort, protocol: Protocol): Promise<Dialed> {
    const [to, via] = [{ host: upstream.host, port: upstream.port }, formatHostPort(upstream)];
    try {
      const options = { signal: this.ended, tls: upstream.kind === "https" };
      const server = this.#adopt(await this.deps.dial(to, options));
      if (protocol === "http" && upstream.kind !== "socks5") {
        return { server, via, proxyFields: loginFields(upstream) };
      }
      await openTunnel(server, upstream, target);
      return { server, via };
    } catch (error) {
      throw new Error(`the host's proxy ${via} failed: ${messageOf(error)}`);
    }
  }

  async #dialFirst(addresses: readonly string[], port: number): Promise<Dialed> {
    const attempts: Promise<Dialed>[] = [];
    const won = new AbortController();
    const signal = AbortSignal.any([this.ended, won.signal]);
    for (const address of addresses) {
      if (signal.aborted) break;
      const turnOver = Promise.withResolvers<void>();
      const timer = setTimeout(turnOver.resolve, HEAD_START_MS);
      onAbort(signal, turnOver.resolve);
      const dialling = this.deps.dial({ host: address, port }, { signal }).then((connection) => {
        if (signal.aborted) connection.close();
        signal.throwIfAborted();
        won.abort();
        return { server: this.#adopt(connection), address };
      });
      dialling.catch(() => turnOver.resolve());
      attempts.push(dialling);
      await turnOver.promise;
      clearTimeout(timer);
    }
    return Promise.any(attempts).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
  }

  #adopt(connection: Socket): BufferedSocket {
    onAbort(this.ended, () => attempt(() => connection.close()));
    return new BufferedSocket(connection);
  }
}
