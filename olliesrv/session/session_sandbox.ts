import { attempt } from "../../lib/base/errors.ts";
import type { ToolHost } from "../../lib/toolclient/tool_host.ts";
import type { Workspace } from "../../lib/toolclient/sandbox_client.ts";
import { McpServers } from "../agent/mcp/servers.ts";
import { RemoteTenancy } from "./remote_link.ts";
import type { Session } from "./session.ts";

/**
 * Where a session's tools run: its host, its sandbox and the MCP servers in that. What ends the
 * sandbox gives false when a remote host has yet to confirm it.
 */
export class Workplace {
  #tenancy: RemoteTenancy | undefined;
  #workspace: Workspace | undefined;
  #servers: { config: string; running: McpServers } | undefined;

  constructor(private readonly session: Session) {}

  /** Undefined on this machine. */
  get tenancy(): RemoteTenancy | undefined {
    return this.#tenancy;
  }

  get host(): ToolHost {
    return this.#join()?.host ?? this.session.surroundings.hosts.local;
  }

  get workspace(): Workspace {
    const { id, history: { request }, access, surroundings: { privatePaths } } = this.session;
    return this.#workspace ??= this.host.workspace(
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
      running: new McpServers(table, this.workspace, () => this.session.access.lent),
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
    return this.#confirms(this.workspace.stop());
  }

  /** Ends the sandbox, and all that its host keeps for it. Needs no journal, which may be damaged. */
  discard(): Promise<boolean> {
    const request = { cwd: this.session.summary.cwd || "/", policy: {} };
    const workspace = this.#workspace ??
      this.host.workspace(this.session.id, request, () => ({ env: {}, privatePaths: [] }));
    this.#workspace = undefined;
    this.closeServers();
    return this.#confirms(workspace.discard());
  }

  /** A running command is left to the tool host. */
  leave(): void {
    this.closeServers();
    if (this.#tenancy) this.session.surroundings.hosts.leave(this.#tenancy);
  }

  #join(): RemoteTenancy | undefined {
    const { remote } = this.session.summary;
    return remote && (this.#tenancy ??= new RemoteTenancy(this.session, remote));
  }

  #confirms(work: Promise<void>): Promise<boolean> {
    return this.#tenancy?.confirms(work) ?? work.then(() => true);
  }
}
