import { attempt } from "../../lib/base/errors.ts";
import type { SandboxClient } from "../../lib/toolclient/sandbox_client.ts";
import type { ToolHost } from "../../lib/toolclient/tool_host.ts";
import { McpServers } from "../agent/mcp/servers.ts";
import { RemoteLink } from "./remote_link.ts";
import type { Session } from "./session.ts";

/**
 * Where a session's tools run: its host, its sandbox and the MCP servers in that. What ends the
 * sandbox gives false when a remote host has yet to confirm it.
 */
export class SessionTools {
  #link: RemoteLink | undefined;
  #sandbox: SandboxClient | undefined;
  #servers: { config: string; running: McpServers } | undefined;

  constructor(private readonly session: Session) {}

  /** Undefined on this machine. */
  get link(): RemoteLink | undefined {
    return this.#link;
  }

  get host(): ToolHost {
    return this.#join()?.host ?? this.session.deps.hosts.local;
  }

  get sandbox(): SandboxClient {
    const { id, history: { request }, access, deps: { privatePaths } } = this.session;
    return this.#sandbox ??= this.host.sandbox(
      id,
      request,
      () =>
        request.remote
          ? { env: access.remoteVariables(request.policy).env, privatePaths: [] }
          : { env: access.sandboxVariables(request.policy), privatePaths },
    );
  }

  /** A host that is malformed fails each use of this session, and not the start of the service. */
  joinHost(): void {
    attempt(() => this.#join());
  }

  /** The servers of this `mcpServers` table. Those of another are ended. */
  mcpServers(table: unknown): McpServers {
    const config = JSON.stringify(table ?? null);
    if (this.#servers?.config !== config) this.closeServers();
    this.#servers ??= {
      config,
      running: new McpServers(table, this.sandbox, () => this.session.access.lent),
    };
    return this.#servers.running;
  }

  closeServers(): void {
    this.#servers?.running.close().catch((error) => this.session.log(error));
    this.#servers = undefined;
  }

  /** Ends the sandbox and its jobs. The next call starts it again. */
  stop(): Promise<boolean> {
    this.closeServers();
    return this.#confirms(this.sandbox.stop());
  }

  /** Ends the sandbox, and all that its host keeps for it. Needs no journal, which may be damaged. */
  discard(): Promise<boolean> {
    const request = { cwd: this.session.summary.cwd || "/", policy: {} };
    const sandbox = this.#sandbox ??
      this.host.sandbox(this.session.id, request, () => ({ env: {}, privatePaths: [] }));
    this.#sandbox = undefined;
    this.closeServers();
    return this.#confirms(sandbox.discard());
  }

  /** A running command is left to the tool host. */
  leave(): void {
    this.closeServers();
    if (this.#link) this.session.deps.hosts.leave(this.#link);
  }

  #join(): RemoteLink | undefined {
    const { remote } = this.session.summary;
    return remote && (this.#link ??= new RemoteLink(this.session, remote));
  }

  #confirms(work: Promise<void>): Promise<boolean> {
    return this.#link?.confirms(work) ?? work.then(() => true);
  }
}
