import { UserError } from "../base/errors.ts";
import type { Parsed } from "../base/schemas.ts";
import type { verdictSchema } from "./schema.ts";

export const CONTROLS = [
  "read",
  "write",
  "metadata",
  "protect",
  "hide",
  "network",
  "sockets",
  "processes",
  "memory",
  "tasks",
  "cpu",
  "disk",
] as const;
export type Control = typeof CONTROLS[number];

/** Weakest first. */
export const CLASSES = ["CC0", "CC1", "CC2", "CC3"] as const;
export type ConfinementClass = typeof CLASSES[number];

export type Verdict = Parsed<typeof verdictSchema>;
export type Verdicts = Readonly<Record<Control, Verdict>>;

export const ENFORCED: Verdict = { level: "enforced" };

export function degraded(reason: string, remedy: string): Verdict {
  return { level: "degraded", reason, remedy };
}

export function unsupported(reason: string, remedy: string): Verdict {
  return { level: "unsupported", reason, remedy };
}

/** Applies caveats, each of which replaces a verdict only if that is `enforced`. */
export function withCaveats(verdicts: Verdicts, caveats: Partial<Verdicts>): Verdicts {
  const applying = Object.entries(caveats)
    .filter(([control]) => verdicts[control as Control].level === "enforced");
  return { ...verdicts, ...Object.fromEntries(applying) };
}

/** The sandbox was not started, so nothing ran. The message names the cause and the remedy. */
export class SandboxRefused extends UserError {
  constructor(message: string) {
    super(message, 125);
  }
}

/** The workspace does not exist, or is not a folder. */
export class WorkspaceMissing extends SandboxRefused {}
