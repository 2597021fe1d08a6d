/** What the launchers of macOS and FreeBSD share. */
import { messageOf } from "../../../base/errors.ts";
import { runToEnd } from "../../../host/processes/piped_child.ts";
import { SandboxRefused, unsupported, type Verdicts } from "../../../policy/controls.ts";
import type { ClassSupport } from "../../../protocol/reports.ts";
import { NO_SUPPORT } from "../../contract/class_support.ts";
import type { SandboxSpec } from "../../grants/spec.ts";
import type { CanaryVerdicts } from "./canaries.ts";

const COMMAND_TIMEOUT_MS = 20_000;

/** Runs a system program and returns its stdout. A failure throws, with its stderr. */
export async function outputOf(argv: readonly string[]): Promise<string> {
  const { success, code, stdout, stderr } = await runToEnd(argv, COMMAND_TIMEOUT_MS);
  if (success) return stdout;
  throw new Error(`${argv[0]} exited ${code}: ${stderr}`);
}

/** Builds a substrate's offer from `probe`. If that throws, the label is unavailable. */
export async function offerFrom(
  label: string,
  limitations: readonly string[],
  probe: () => Promise<CanaryVerdicts>,
): Promise<ClassSupport> {
  const unlimited = unsupported(`${label} sets no resource limits`, "use a Linux host");
  try {
    const limits = { memory: unlimited, tasks: unlimited, cpu: unlimited, disk: unlimited };
    return {
      ...NO_SUPPORT,
      classes: ["CC1"],
      resolved: { CC1: label },
      sessionRecording: true,
      recordPerRun: true,
      controls: { [label]: { ...await probe(), ...limits } },
      limitations: { [label]: limitations },
    };
  } catch (error) {
    const why = `${messageOf(error)}. A Linux host can run the tools instead, with --host`;
    return { ...NO_SUPPORT, unavailable: { [label]: why } };
  }
}

/** Returns the canaries' verdicts. Throws if they failed, or if `spec` needs deliveries. */
export function provenControls(
  offer: ClassSupport,
  label: string,
  { deliveries }: Pick<SandboxSpec, "deliveries">,
): Verdicts {
  const controls = offer.controls[label];
  if (!controls) throw new SandboxRefused(`${label} is unavailable: ${offer.unavailable[label]}`);
  if (deliveries.length === 0) return controls;
  throw new SandboxRefused(
    `${label} cannot deliver drives or managed files; grant the paths with read or write instead`,
  );
}
