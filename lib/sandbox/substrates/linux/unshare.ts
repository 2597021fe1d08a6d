/** A threaded process such as Deno cannot enter a user namespace, so `unshare` does that. */
import { messageOf } from "../../../base/errors.ts";
import { kernelIsAtLeast } from "../../../host/ffi/libc_linux.ts";
import { runToEnd } from "../../../host/processes/piped_child.ts";
import { findInstalledProgram, isBeyondReach } from "../../../host/processes/programs.ts";
import { exists, smallText } from "../../../host/files/probes.ts";

const PROBE_TIMEOUT_MS = 5000;

const APPARMOR = "AppArmor restricts them, as on Ubuntu 24.04: `toolsrv apparmor` prints a " +
  "profile (deploy/apparmor/) that grants them to this program alone";

/** The settings that switch user namespaces off at 0, each with a value that allows them. */
const SWITCHES = { "kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 16384 };

const setting = (name: string): string => smallText(`/proc/sys/${name.replace(".", "/")}`).trim();

function remedy(): string {
  const [name, value] = Object.entries(SWITCHES).find(([each]) => setting(each) === "0") ?? [];
  if (name) return `${name} is 0; as root, run: sysctl ${name}=${value}`;
  if (
    ["/.dockerenv", "/run/.containerenv"].some(exists) ||
    /^Seccomp:\s*2/m.test(smallText("/proc/self/status"))
  ) {
    return "A container or a seccomp filter forbids them; allow user namespaces and an unmasked /proc";
  }
  if (setting("kernel.apparmor_restrict_unprivileged_userns") === "1") return APPARMOR;
  return "A security module such as AppArmor or SELinux may forbid them; see the kernel's log";
}

/** The prefix that runs a command as process 1 of new namespaces, and kills it if toolsrv dies. */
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

/** `unshare` re-raises the signal that ended its child, and prints this error for SIGKILL. */
export function childSignal(errorText: string): string | undefined {
  return /^unshare: sigprocmask unblock failed/.test(errorText) ? "SIGKILL" : undefined;
}

/** Tries to create the namespaces. Resolves with the cause and remedy if that fails. */
export async function whyNoNamespaces(): Promise<string | undefined> {
  if (!kernelIsAtLeast(5, 12)) return "its mounts need Linux 5.12 or later";
  try {
    const prefix = unsharePrefix(true, []);
    // The trial uses a capability after an exec, where AppArmor may take them away. It ends in
    // `setpriv --version`, since some hosts have no /bin/true.
    const setpriv = prefix[0]!;
    const trial = [
      ...prefix,
      "--mount-proc",
      setpriv,
      "--securebits",
      "+noroot",
      setpriv,
      "--version",
    ];
    const { success, stderr } = await runToEnd(trial, PROBE_TIMEOUT_MS);
    if (success) return undefined;
    // The kernel says ENOSPC for a limit on namespaces, which would read as a full disk.
    const cause = stderr.includes("No space left") ? "" : ` (${stderr.split("\n")[0]})`;
    return `user namespaces are not to be had${cause}. ${remedy()}`;
  } catch (error) {
    return messageOf(error);
  }
}
