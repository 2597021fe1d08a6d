import type { SandboxDeps } from "./contract/deps.ts";
import type { Launcher } from "./contract/launcher.ts";
import type { Substrate } from "./contract/substrate.ts";
import { LauncherSubstrate } from "./launcher_substrate.ts";

export type Constructor = (deps: SandboxDeps) => Substrate;

const resident = (Kind: new (deps: SandboxDeps) => Launcher): Constructor => (deps) =>
  new LauncherSubstrate(new Kind(deps), deps);

/** Each is loaded when it is first asked for. One named after a system is that system's own. */
export const REGISTRY: Readonly<Record<string, () => Promise<Constructor>>> = {
  linux: async () => resident((await import("./substrates/linux/launcher.ts")).LinuxLauncher),
  darwin: async () => resident((await import("./substrates/darwin/launcher.ts")).SeatbeltLauncher),
  freebsd: async () => resident((await import("./substrates/freebsd/launcher.ts")).JailLauncher),
  oci: async () => resident((await import("./substrates/oci/launcher.ts")).OciLauncher),
  none: async () => resident((await import("./substrates/none/launcher.ts")).NoneLauncher),
};
