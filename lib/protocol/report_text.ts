/** Formats toolsrv's reports for the user and the model. Does not load zod. */
import { CONTROLS } from "../policy/controls.ts";
import { NONE } from "../policy/labels.ts";
import type { Explanation, SandboxReport } from "./reports.ts";

export const ACTIONS = ["read", "write", "connect"] as const;

/** The start of every message about a file access that the rules deny. */
export const DENIES = "the sandbox denies";

export function describeChange({ change }: Explanation): string {
  return change === undefined ? "No policy can allow it" : `To allow it, ${change}`;
}

/** A line for each control that is not enforced. */
export function describeShortfalls({ controls }: Pick<SandboxReport, "controls">): string[] {
  return CONTROLS.flatMap((control) => {
    const verdict = controls[control];
    return verdict.level === "enforced" ? [] : `${control} is ${verdict.level}: ${verdict.reason}`;
  });
}

/** Matches the note that says why a stronger tier was not used, and its remedy. */
const isFallback = (note: string): boolean => /^\S+ is unavailable: /.test(note);

/** The report's notes, except the one that `summarizeSandbox` includes. */
export function otherNotes({ notes }: SandboxReport): string[] {
  return notes.filter((note) => !isFallback(note));
}

/** One line: the tier, what it does not enforce, and where the remedy is. */
export function summarizeSandbox(report: SandboxReport): string {
  const short = CONTROLS.filter((control) => report.controls[control].level !== "enforced");
  const title = `sandbox ${report.label} (${report.class})`;
  if (short.length === 0) return `${title}: every control is enforced`;
  if (report.label === NONE) return `${title}: no control is enforced`;
  const lost = `${title}; not enforced: ${short.join(", ")}`;
  const fallback = report.notes.find(isFallback);
  return fallback ? `${lost}. ${fallback}` : `${lost} (toolsrv doctor gives remedies)`;
}

/** The stand-in that a model sees for a secret in its workspace. */
export const MASK = /ollie_hidden_[0-9a-f]{12}/;
