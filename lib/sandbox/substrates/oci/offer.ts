/** Builds the `ClassSupport` of the oci substrate from the engine's facts. Pure. */
import { CLASSES, type Verdicts } from "../../../policy/controls.ts";
import type { ClassSupport } from "../../../protocol/reports.ts";
import { NO_SUPPORT } from "../../contract/class_support.ts";
import type { EngineFacts } from "./engine_facts.ts";
import { type Runtime, switchTo } from "./runtimes.ts";

function limitationsOf(runtime: Runtime, { identity }: EngineFacts): string[] {
  return [
    "a folder that leads to a protected or hidden path is a mount of its own, so a rename or hard " +
    "link over its edge fails with EXDEV; mv copies instead",
    "the host's / and its system folders cannot be granted; grant a folder inside them",
    ...identity === "mapped-root"
      ? ["tools see themselves as root, though their files are yours; list the user in /etc/subuid"]
      : [],
    ...runtime.kernel !== "gvisor" ? [] : [
      "running out of memory can end the whole sandbox; raise limits.memory",
      "the CPU times that tools see include time spent held back by limits.cpu; measure on the host",
      "gVisor may have no /dev/tty, and no job control in a terminal, where Ctrl-C may stop " +
      `no command; for those, ${switchTo("oci/runc", runtime)}`,
      "gVisor does not open a named pipe that the host made; make it inside the sandbox",
      "gVisor from before 2023 fails ls and stat of coreutils 9 with EINVAL; install a later one",
    ],
  ];
}

export interface Usable {
  readonly runtime: Runtime;
  readonly controls: Verdicts;
}

export function containerOffer(
  engine: EngineFacts,
  usable: readonly Usable[],
  unavailable: ClassSupport["unavailable"],
): ClassSupport {
  if (usable.length === 0) return { ...NO_SUPPORT, unavailable };
  const isDefault = ({ names }: Runtime): boolean =>
    names.some((name) => engine.defaultRuntime.endsWith(name));
  const preferred = CLASSES.flatMap((each) => {
    const runtimes = usable.map(({ runtime }) => runtime).filter((r) => r.class === each);
    return runtimes.find(isDefault) ?? runtimes[0] ?? [];
  });
  const boundsDisk = usable.some(({ controls }) => controls.disk.level === "enforced");
  return {
    ...NO_SUPPORT,
    classes: preferred.map((runtime) => runtime.class),
    resolved: Object.fromEntries(preferred.map((runtime) => [runtime.class, runtime.label])),
    freeze: Object.fromEntries(preferred.map((runtime) => [runtime.class, engine.pauses])),
    structuralEgress: true,
    sessionRecording: true,
    recordPerRun: true,
    userDrives: true,
    managedFiles: true,
    ephemeralDiskEnforcement: boundsDisk ? "filesystem" : "none",
    controls: Object.fromEntries(usable.map(({ runtime, controls }) => [runtime.label, controls])),
    limitations: Object.fromEntries(
      usable.map(({ runtime }) => [runtime.label, limitationsOf(runtime, engine)]),
    ),
    unavailable,
  };
}
