import { CLASSES } from "../../policy/controls.ts";
import type { ClassSupport } from "../../protocol/reports.ts";
import type { SandboxDeps } from "./deps.ts";

/** The baseline with no capability. Each substrate adds what its probe showed. */
export const NO_SUPPORT: ClassSupport = {
  classes: [],
  resolved: {},
  structuralEgress: false,
  networkPolicy: false,
  networkPolicyAcknowledged: false,
  sessionRecording: false,
  recordPerRun: false,
  userDrives: false,
  managedFiles: false,
  ephemeralDiskEnforcement: "none",
  freeze: {},
  execOutputUncaptured: false,
  controls: {},
  limitations: {},
  unavailable: {},
};

const DISK_BOUNDS = ["none", "eviction", "filesystem"] as const;

type Switch = {
  [Key in keyof ClassSupport]: ClassSupport[Key] extends boolean ? Key : never;
}[keyof ClassSupport];

/**
 * Merges the substrates' offers for a host. One whose probe failed adds only its reasons, and
 * `none` adds nothing. Each class resolves to its pinned label, or else to the first that has it.
 */
export function mergeSupport(
  all: readonly ClassSupport[],
  pins: SandboxDeps["pins"] = {},
): ClassSupport {
  const unavailable = Object.assign({}, ...all.map((each) => each.unavailable));
  const passed = all.filter(({ classes }) => classes.length > 0 && !classes.includes("CC0"));
  if (passed.length === 0) return { ...NO_SUPPORT, unavailable };
  const some = (key: Switch): boolean => passed.some((each) => each[key]);
  const every = (key: Switch): boolean => passed.every((each) => each[key]);
  const servers = CLASSES.flatMap((name) => {
    const pin = pins[name];
    const server = passed.find((each) => pin ? each.controls[pin] : each.classes.includes(name));
    return server
      ? [{ name, label: pin ?? server.resolved[name], freezes: server.freeze[name] }]
      : [];
  });
  return {
    classes: servers.map(({ name }) => name),
    resolved: Object.fromEntries(servers.map(({ name, label }) => [name, label])),
    structuralEgress: some("structuralEgress"),
    networkPolicy: some("networkPolicy"),
    networkPolicyAcknowledged: some("networkPolicyAcknowledged"),
    sessionRecording: some("sessionRecording"),
    recordPerRun: some("recordPerRun"),
    userDrives: every("userDrives"),
    managedFiles: every("managedFiles"),
    ephemeralDiskEnforcement: DISK_BOUNDS.find((bound) =>
      passed.some((each) => each.ephemeralDiskEnforcement === bound)
    )!,
    freeze: Object.fromEntries(servers.map(({ name, freezes }) => [name, freezes ?? false])),
    execOutputUncaptured: some("execOutputUncaptured"),
    controls: Object.assign({}, ...passed.map((each) => each.controls)),
    limitations: Object.assign({}, ...passed.map((each) => each.limitations)),
    unavailable,
  };
}
