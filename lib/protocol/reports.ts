import * as z from "zod";
import type { HostFacts } from "../host/facts.ts";
import type { SandboxReport, TargetFacts } from "../sandbox/contract/sandbox.ts";
import { CLASSES, CONTROLS, type Verdict } from "../policy/controls.ts";

// What a toolsrv says of its host and sandboxes. Whatever an older one omits reads as unsupported.

const UNREPORTED: Verdict = {
  level: "unsupported",
  reason: "this toolsrv does not report it",
  remedy: "update toolsrv on that host",
};

const verdict = z.discriminatedUnion("level", [
  z.object({ level: z.literal("enforced") }),
  z.object({ level: z.enum(["degraded", "unsupported"]), reason: z.string(), remedy: z.string() }),
]);
const verdicts = z.record(z.enum(CONTROLS), verdict.default(UNREPORTED));
const confinementClass = z.enum(CLASSES);
const capability = z.boolean().default(false);
const strings = z.array(z.string());

export const hostFactsSchema: z.ZodType<HostFacts> = z.looseObject({
  os: z.string(),
  arch: z.string(),
  kernel: z.string().optional(),
  libc: z.string().optional(),
  distribution: z.string().optional(),
  wsl: z.boolean().optional(),
  container: z.boolean().optional(),
  landlockAbi: z.int().optional(),
  landlockDisabled: z.boolean().optional(),
});

export const targetFactsSchema: z.ZodType<TargetFacts> = z.looseObject({
  host: hostFactsSchema,
  classes: z.array(confinementClass).default([]),
  resolved: z.partialRecord(confinementClass, z.string()).default({}),
  structuralEgress: capability,
  networkPolicy: capability,
  networkPolicyAcknowledged: capability,
  sessionRecording: capability,
  recordPerRun: capability,
  userDrives: capability,
  managedFiles: capability,
  ephemeralDiskEnforcement: z.enum(["filesystem", "eviction", "none"]).default("none"),
  freeze: z.partialRecord(confinementClass, z.boolean()).default({}),
  execOutputUncaptured: capability,
  controls: z.record(z.string(), verdicts).default({}),
  limitations: z.record(z.string(), strings).default({}),
  unavailable: z.record(z.string(), z.string()).default({}),
});

export const sandboxReportSchema: z.ZodType<SandboxReport> = z.looseObject({
  class: confinementClass,
  label: z.string(),
  controls: verdicts,
  workspace: z.string(),
  writable: strings,
  network: z.union([z.enum(["off", "open"]), z.object({ allow: strings })]),
  shell: z.string(),
  env: z.record(z.string(), z.string()),
  notes: strings.default([]),
  instructionsAbove: strings.optional(),
});
