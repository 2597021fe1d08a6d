import type { Substrate } from "./contract.ts";
import type { Deps } from "./deps.ts";
import type { Launcher } from "./launcher.ts";
import { ResidentSubstrate } from "./resident_substrate.ts";

export type Constructor = (deps: Deps) => Substrate;

const resident = (Kind: new (deps: Deps) => Launcher): Constructor => (deps) =>
  new ResidentSubstrate(new Kind(deps), deps);

/** Each is loaded when it is first asked for. One named after a system is that system's own. */
export const REGISTRY: Readonly<Record<string, () => Promise<Constructor>>> = {
  linux: async () => resident((await import("./linux/launcher.ts")).LinuxLauncher),
  darwin: async () => resident((await import("./darwin/launcher.ts")).SeatbeltLauncher),
  freebsd: async () => resident((await import("./freebsd/launcher.ts")).JailLauncher),
  oci: async () => resident((await import("./oci/launcher.ts")).OciLauncher),
  none: async () => resident((await import("./none.ts")).NoneLauncher),
};
