/** The one sandbox of a `toolsrv run`, here or on another host. */
import { messageOf } from "../../lib/base/errors.ts";
import type { Denial, SandboxReport } from "../../lib/sandbox/contract/sandbox.ts";
import { SandboxRefused } from "../../lib/policy/controls.ts";
import type { SandboxRequest, SshTarget } from "../../lib/policy/policy.ts";
import type { Streams } from "../../lib/toolclient/sandbox_client.ts";
import { onThisHost } from "../service/host_sandboxes.ts";
import { onRemoteHost } from "./remote_host.ts";

export interface Site extends Streams {
  readonly report: SandboxReport;
  /** Ends the sandbox, and gives what the user should hear of it. */
  finish(failure: string | undefined): Promise<string[]>;
}

type Use = (site: Site) => Promise<number>;

const messagesOf = (denials: Denial[]): string[] => denials.map(({ message }) => message);

function here(request: SandboxRequest, use: Use): Promise<number> {
  return onThisHost(async (sandboxes) => {
    const { substrate, sandbox } = await sandboxes.start(request, { env: {}, privatePaths: [] });
    return await use({
      report: sandbox.report,
      spawn: (spec, sink) => substrate.execStream(sandbox.ref, spec, sink),
      attach: (options, sink) => substrate.attach(sandbox.ref, options, sink),
      async finish(failure) {
        const denials = sandbox.denials(failure);
        await substrate.killSandbox(sandbox.ref);
        return [...messagesOf(denials), ...await sandbox.audit()];
      },
    });
  });
}

function there(target: SshTarget, request: SandboxRequest, use: Use): Promise<number> {
  const passed = Object.entries(Deno.env.toObject())
    .filter(([name]) => request.policy.env?.pass?.includes(name));
  const context = { env: Object.fromEntries(passed), privatePaths: [] };
  return onRemoteHost(target, async (host) => {
    const workspace = host.workspace(`run-${crypto.randomUUID()}`, request, () => context);
    // As 125, so that no script takes a failure to connect for the command's own.
    const { sandbox: report } = await workspace.describe().catch((error) => {
      throw new SandboxRefused(messageOf(error));
    });
    return await use({
      report,
      spawn: workspace.spawn,
      attach: workspace.attach,
      async finish(failure) {
        try {
          const denials = await workspace.denials(failure);
          await workspace.stop();
          const notices = await workspace.audit();
          await workspace.discard();
          return [...messagesOf(denials), ...notices];
        } catch (error) {
          return [`could not end and check the sandbox on ${target.host}: ${messageOf(error)}`];
        }
      },
    });
  });
}

export function atSite(request: SandboxRequest, use: Use): Promise<number> {
  return request.remote ? there(request.remote, request, use) : here(request, use);
}
