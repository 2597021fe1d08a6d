import { warn } from "../../lib/cli/output.ts";
import type { SshTarget } from "../../lib/policy/policy.ts";
import type { ToolHost } from "../../lib/toolclient/tool_host.ts";

/** Runs `action` on the toolsrv at `target`. A local command never pays for loading the client. */
export async function onRemoteHost<T>(
  target: SshTarget,
  action: (host: ToolHost) => Promise<T>,
): Promise<T> {
  const [{ sshToolHost }, { withLocalPorts }] = await Promise.all([
    import("../../lib/toolclient/ssh/ssh_host.ts"),
    import("../../lib/toolclient/ports.ts"),
  ]);
  const onProgress = (line: string): void => warn(`toolsrv: ${line}`);
  const host = withLocalPorts(sshToolHost(target, { env: () => ({}), onProgress }));
  try {
    return await action(host);
  } finally {
    await host.close();
  }
}
