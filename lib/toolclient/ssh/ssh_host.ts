import type { SshTarget } from "../../policy/policy.ts";
import { type LinkedHost, linkedToolHost } from "../linked_host.ts";
import type { Reconnection } from "../reconnector.ts";
import { checkHost } from "../links/ssh/ssh_command.ts";
import { SshLink, type SshOptions } from "../links/ssh/ssh_link.ts";

/** The toolsrv of another host, reached at the first call. A malformed host is refused at once. */
export function sshToolHost(
  target: SshTarget,
  options: SshOptions & Omit<Reconnection, "host">,
): LinkedHost {
  checkHost(target.host);
  return linkedToolHost(new SshLink(target, options), { ...options, host: target.host });
}
