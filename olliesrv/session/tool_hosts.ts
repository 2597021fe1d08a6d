import { parseDuration } from "../../lib/cli/duration.ts";
import type { SshTarget } from "../../lib/policy/policy.ts";
import type { LinkedHost } from "../../lib/toolclient/linked_host.ts";
import { localToolHost } from "../../lib/toolclient/hosts.ts";
import { withLocalPorts } from "../../lib/toolclient/ports.ts";
import { sshToolHost } from "../../lib/toolclient/ssh/ssh_host.ts";

/** A session, as the host that it shares sees it. */
export interface Tenant {
  /** What a client lent for ssh. Undefined when no client has lent anything. */
  sshVariables(): Record<string, string> | undefined;
  onProgress(line: string): void;
  onChange(line: string): void;
}

interface Entry {
  readonly target: SshTarget;
  readonly host: LinkedHost;
  /** The one that used the host last comes last. */
  readonly tenants: Set<Tenant>;
}

/** The service's tool hosts, one for each target. None starts or connects before its first call. */
export class ToolHosts {
  readonly local = localToolHost();
  readonly #remotes = new Map<string, Entry>();
  readonly #idleMs = parseDuration(Deno.env.get("OLLIE_LINK_IDLE") || "5m", "OLLIE_LINK_IDLE");

  use(target: SshTarget, tenant: Tenant): LinkedHost {
    const key = JSON.stringify([target.host, target.toolsrv]);
    const entry = this.#remotes.get(key) ?? this.#open(target);
    this.#remotes.set(key, entry);
    entry.tenants.delete(tenant);
    entry.tenants.add(tenant);
    return entry.host;
  }

  leave(tenant: Tenant): void {
    for (const { tenants } of this.#remotes.values()) tenants.delete(tenant);
  }

  /** Those that have a session or a connection. */
  remotes(): Pick<Entry, "target" | "host">[] {
    return [...this.#remotes.values()]
      .filter(({ host, tenants }) => tenants.size > 0 || host.linkState().connected);
  }

  async close(): Promise<void> {
    const remotes = Array.from(this.#remotes.values(), ({ host }) => host);
    await Promise.all([this.local, ...remotes].map((host) => host.close()));
  }

  #open(target: SshTarget): Entry {
    const tenants = new Set<Tenant>();
    // It outlasts its lender, since an ended session's jobs may have yet to be stopped.
    let lent: Record<string, string> = {};
    const host = sshToolHost(target, {
      env: () => lent = [...tenants].map((each) => each.sshVariables()).findLast(Boolean) ?? lent,
      onProgress: (line) => [...tenants].forEach((each) => each.onProgress(line)),
      onChange: (line) => [...tenants].forEach((each) => each.onChange(line)),
      idleMs: this.#idleMs,
    });
    return { target, host: withLocalPorts(host), tenants };
  }
}
