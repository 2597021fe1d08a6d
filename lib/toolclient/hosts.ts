import { warn } from "../cli/output.ts";
import type { Host } from "../policy/policy.ts";
import { ownValues } from "../policy/variables.ts";
import { ChildLink } from "./links/child/child_link.ts";
import { checkHost } from "./links/ssh/ssh_command.ts";
import { SshLink, type SshOptions } from "./links/ssh/ssh_link.ts";
import { withLocalPorts } from "./ports.ts";
import type { ReconnectOptions } from "./reconnector.ts";
import { linkedToolHost, type ToolHost } from "./tool_host.ts";

/** A toolsrv on this machine, started at the first call as a child, and again if it dies. */
export function localToolHost(): ToolHost {
  const host = linkedToolHost(new ChildLink());
  return {
    ...host,
    sandbox: (key, request, context) =>
      host.sandbox(key, request, () => {
        // The child inherits no secrets, so the values of `env.pass` must be sent to it.
        const { env, ...rest } = context();
        return { env: { ...ownValues(request.policy.env?.pass ?? []), ...env }, ...rest };
      }),
  };
}

export type HostOptions = SshOptions & Omit<ReconnectOptions, "host">;

/** The toolsrv of `host`, reached at the first call. A malformed host is refused at once. */
export function openToolHost(host: Host, options: HostOptions): ToolHost {
  switch (host.kind) {
    case "local":
      return localToolHost();
    case "ssh": {
      checkHost(host.host);
      const link = new SshLink(host, options);
      return withLocalPorts(linkedToolHost(link, { ...options, host: host.host }));
    }
  }
}

/** For one of toolsrv's own commands: runs `action`, with the link's progress on stderr. */
export async function withToolHost<T>(
  host: Host,
  action: (host: ToolHost) => Promise<T>,
): Promise<T> {
  const onProgress = (line: string): void => warn(`toolsrv: ${line}`);
  const toolHost = openToolHost(host, { env: () => ({}), onProgress });
  try {
    return await action(toolHost);
  } finally {
    await toolHost.close();
  }
}
