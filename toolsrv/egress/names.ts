/**
 * Lets programs that know of no proxy reach the allowed hosts. Each name gets a loopback address of
 * its own, and a connection there goes to the proxy by that name. No name is looked up here.
 */
import { ignore } from "../../lib/base/errors.ts";
import { LOOPBACK } from "../../lib/host/loopback.ts";
import { canonicalHost, isAddress, parseHostPattern } from "../../lib/policy/host_patterns.ts";
import type { GuestPorts } from "../../lib/sandbox/contract/network.ts";
import type { Egress } from "./proxy.ts";

/** Each name costs the guest a few descriptors. */
const MAX_NAMES = 1000;
/**
 * A refusal on these ports is seen, and can be asked about. A listener keeps tools from binding its
 * port on every address, so others are opened only once they are allowed.
 */
const WATCHED_PORTS = [22, 80, 443];
/** Names that no public server has. Programs look them up in order to see that fail. */
const NO_HOST = /^[^.]*$|\.(invalid|local|localdomain|arpa)$/;

export class Names {
  readonly #addresses = new Map<string, string>();
  readonly #listening = new Map<string, Promise<void>>();

  constructor(
    private readonly guest: GuestPorts,
    private readonly egress: Egress,
    private readonly addAddress?: (address: string) => Promise<boolean>,
  ) {}

  /** The address for a tool's lookup. A name that is refused at once has none. */
  async resolve(name: string): Promise<string | undefined> {
    const host = canonicalHost(name);
    if (host === undefined || isAddress(host)) return undefined;
    if (/(^|\.)localhost$/.test(host)) return LOOPBACK;
    if (this.egress.portsOf(host).length === 0) {
      if (NO_HOST.test(host)) return undefined;
      if (!this.egress.mayAsk()) return void this.egress.refuseLookup(host);
    }
    const count = this.#addresses.size;
    if (!this.#addresses.has(host) && count >= MAX_NAMES) return undefined;
    const address = this.#addresses.get(host) ??
      `127.64.${Math.floor(count / 250)}.${count % 250 + 1}`;
    this.#addresses.set(host, address);
    await this.#listen(host, address, WATCHED_PORTS);
    return address;
  }

  /** Call for each entry of the allowlist, once the proxy has it. */
  async allow(entry: string): Promise<void> {
    const host = parseHostPattern(entry)?.host ?? "";
    // Localhost's ports are forwarded as they are.
    if (isAddress(host) && !host.includes(":") && host !== LOOPBACK) {
      if (host.startsWith("127.") || await this.addAddress?.(host)) await this.#listen(host, host);
    }
    await Promise.all(
      Array.from(this.#addresses, ([name, address]) => this.#listen(name, address)),
    );
  }

  async #listen(host: string, address: string, more: readonly number[] = []): Promise<void> {
    await Promise.all([...this.egress.portsOf(host), ...more].map((port) => {
      const key = `${address}:${port}`;
      const listening = this.#listening.get(key) ??
        this.guest.listen(port, (client) => this.egress.serve(client, { host, port }), address)
          // A tool's own server may hold the port, and have ended by the next lookup.
          .catch(() => void this.#listening.delete(key));
      this.#listening.set(key, listening);
      return listening;
    })).catch(ignore);
  }
}
