import { errno } from "../host/ffi/libc.ts";
import { LANDLOCK_CREATE_RULESET, linuxLibc, syscall } from "../host/ffi/libc_linux.ts";
import { exists, smallText } from "../host/files/probes.ts";
import type { HostFacts } from "../protocol/reports.ts";

const LANDLOCK_ASK_VERSION = 1;
const EOPNOTSUPP = 95;

function landlock(): Pick<HostFacts, "landlockAbi" | "landlockDisabled"> {
  const abi = syscall(LANDLOCK_CREATE_RULESET, 0, 0, LANDLOCK_ASK_VERSION);
  if (abi > 0) return { landlockAbi: abi };
  return { landlockAbi: 0, landlockDisabled: errno() === EOPNOTSUPP };
}

function linuxFacts(kernel: string): Partial<HostFacts> {
  return {
    libc: `glibc ${Deno.UnsafePointerView.getCString(linuxLibc().gnu_get_libc_version()!)}`,
    distribution: /^PRETTY_NAME="?([^"\n]+)/m.exec(smallText("/etc/os-release"))?.[1],
    wsl: /microsoft/i.test(kernel) || exists("/proc/sys/fs/binfmt_misc/WSLInterop"),
    container: ["/.dockerenv", "/run/.containerenv", "/run/systemd/container"].some(exists) ||
      /docker|kubepods|libpod|lxc/.test(smallText("/proc/1/cgroup")),
    ...landlock(),
  };
}

export function probeHost(): HostFacts {
  const { os, arch } = Deno.build;
  const kernel = Deno.osRelease();
  return { os, arch, kernel, ...os === "linux" && linuxFacts(kernel) };
}
