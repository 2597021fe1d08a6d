import type { HostFacts } from "./facts.ts";
import { exists, smallText } from "./files/probes.ts";
import { errno } from "./ffi/libc.ts";
import { LANDLOCK_CREATE_RULESET, linuxLibc, syscall } from "./ffi/libc_linux.ts";

const LANDLOCK_ASK_VERSION = 1;
const EOPNOTSUPP = 95;

export function kernelIsAtLeast(major: number, minor: number): boolean {
  const [first = 0, second = 0] = Deno.osRelease().split(".").map((part) => parseInt(part));
  return first > major || (first === major && second >= minor);
}

function landlock(): Pick<HostFacts, "landlockAbi" | "landlockDisabled"> {
  const abi = syscall(LANDLOCK_CREATE_RULESET, 0, 0, LANDLOCK_ASK_VERSION);
  if (abi > 0) return { landlockAbi: abi };
  return { landlockAbi: 0, landlockDisabled: errno() === EOPNOTSUPP };
}

export function linuxFacts(kernel: string): Partial<HostFacts> {
  return {
    libc: `glibc ${Deno.UnsafePointerView.getCString(linuxLibc().gnu_get_libc_version()!)}`,
    distribution: /^PRETTY_NAME="?([^"\n]+)/m.exec(smallText("/etc/os-release"))?.[1],
    wsl: /microsoft/i.test(kernel) || exists("/proc/sys/fs/binfmt_misc/WSLInterop"),
    container: ["/.dockerenv", "/run/.containerenv", "/run/systemd/container"].some(exists) ||
      /docker|kubepods|libpod|lxc/.test(smallText("/proc/1/cgroup")),
    ...landlock(),
  };
}
