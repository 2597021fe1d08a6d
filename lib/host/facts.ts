import { linuxFacts } from "./facts_linux.ts";

/** What a host is, as one flat record. An absent field is unknown. */
export interface HostFacts {
  readonly os: string;
  readonly arch: string;
  readonly kernel?: string;
  /** As `glibc 2.36`. */
  readonly libc?: string;
  /** As `Debian GNU/Linux 12 (bookworm)`. */
  readonly distribution?: string;
  readonly wsl?: boolean;
  readonly container?: boolean;
  /** 0 when Landlock is absent or disabled. */
  readonly landlockAbi?: number;
  readonly landlockDisabled?: boolean;
}

export function probeHost(): HostFacts {
  const { os, arch } = Deno.build;
  const kernel = Deno.osRelease();
  return { os, arch, kernel, ...os === "linux" && linuxFacts(kernel) };
}
