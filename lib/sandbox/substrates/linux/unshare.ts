/** A threaded process cannot enter a user namespace, so util-linux takes that step. */
import { messageOf } from "../../../base/errors.ts";
import { kernelIsAtLeast } from "../../../host/ffi/libc_linux.ts";
import { findInstalledProgram, isBeyondReach } from "../../../host/processes/programs.ts";

const PROBE_PATIENCE_MS = 5000;

const REMEDY = "Where AppArmor restricts them, as on Ubuntu 24.04, `toolsrv apparmor` prints a " +
  "profile (deploy/apparmor/) that grants them to this program alone; in a container, allow " +
  "user namespaces and an unmasked /proc";

/** The words that run a command as process 1 of new namespaces, until toolsrv dies. */
export function unsharePrefix(privateNetwork: boolean, writable: readonly string[]): string[] {
  const [setpriv, unshare] = ["setpriv", "unshare"].map((name) => {
    const path = findInstalledProgram(name);
    if (!path) throw new Error(`${name} is missing; install util-linux 2.35 or later`);
    if (!isBeyondReach(path, writable)) throw new Error(`tools could change ${path}; grant less`);
    return path;
  }) as [string, string];
  return [
    ...[setpriv, "--pdeathsig", "KILL", unshare, "--user", "--map-current-user", "--keep-caps"],
    ...["--mount", "--pid", "--ipc", "--uts", ...privateNetwork ? ["--net"] : []],
    ...["--fork", "--kill-child"],
  ];
}

/** `unshare` passes on the signal that ended its child, and complains when that is SIGKILL. */
export function childSignal(said: string): string | undefined {
  return /^unshare: sigprocmask unblock failed/.test(said) ? "SIGKILL" : undefined;
}

/** Tries the real thing. Resolves with why it cannot be had and the remedy, or with nothing. */
export async function whyNoNamespaces(): Promise<string | undefined> {
  if (!kernelIsAtLeast(5, 12)) return "its mounts need Linux 5.12 or later";
  try {
    const [path, ...args] = unsharePrefix(true, []) as [string, ...string[]];
    const { success, stderr } = await new Deno.Command(path, {
      // Some hosts have no /bin/true.
      args: [...args, "--mount-proc", path, "--version"],
      clearEnv: true,
      cwd: "/",
      stdin: "null",
      signal: AbortSignal.timeout(PROBE_PATIENCE_MS),
    }).output();
    if (success) return undefined;
    const said = new TextDecoder().decode(stderr).trim().split("\n")[0];
    return `user namespaces are not to be had (${said}). ${REMEDY}`;
  } catch (error) {
    return messageOf(error);
  }
}
