import { CONTROLS, type Verdicts } from "../../lib/policy/controls.ts";
import type { HostFacts, HostReport } from "../../lib/protocol/reports.ts";

function describeHost(host: HostFacts): string {
  return [
    `${host.os} ${host.arch}`,
    host.distribution,
    host.kernel && `kernel ${host.kernel}`,
    host.libc,
    host.landlockAbi ? `Landlock ABI ${host.landlockAbi}` : host.landlockAbi === 0 && "no Landlock",
    host.wsl && "WSL",
    host.container && "in a container",
  ].filter(Boolean).join(", ");
}

const row = (name: string, text: string): string => `  ${name.padEnd(10)} ${text}`;
const yesOrNo = (holds: boolean | undefined): string => holds ? "yes" : "no";

/** `remedies` gathers each remedy once, and rows name it by its number. */
function describeControls(verdicts: Verdicts, remedies: string[]): string[] {
  const enforced = CONTROLS.filter((control) => verdicts[control].level === "enforced");
  const shortfalls = CONTROLS.flatMap((control) => {
    const verdict = verdicts[control];
    if (verdict.level === "enforced") return [];
    if (!remedies.includes(verdict.remedy)) remedies.push(verdict.remedy);
    const number = remedies.indexOf(verdict.remedy) + 1;
    return row(control, `${verdict.level}: ${verdict.reason} [${number}]`);
  });
  return [row("enforced", enforced.join(", ") || "nothing"), ...shortfalls];
}

function describeNetworkPolicy(facts: HostReport): string {
  if (facts.networkPolicy) return "yes, and a test connection from inside was stopped";
  return facts.networkPolicyAcknowledged
    ? "not proven; acknowledged by the operator"
    : "not proven";
}

function describeSupport(facts: HostReport): string[] {
  const features = {
    "no route but the proxy": yesOrNo(facts.structuralEgress),
    "network policy": describeNetworkPolicy(facts),
    "recording": facts.sessionRecording && facts.recordPerRun
      ? "yes, chosen per run"
      : yesOrNo(facts.sessionRecording),
    "drives": yesOrNo(facts.userDrives),
    "managed files": yesOrNo(facts.managedFiles),
    "scratch disk bound": facts.ephemeralDiskEnforcement,
    "freeze": facts.classes.filter((each) => facts.freeze[each]).join(", ") || "no",
    "command output": facts.execOutputUncaptured ? "not captured" : "captured",
  };
  return Object.entries(features).map(([name, value]) => `  ${name.padEnd(23)} ${value}`);
}

export function describeTarget(facts: HostReport): string {
  const classes = facts.classes.map((each) => `${each} (${facts.resolved[each]})`).join(", ");
  const inUse = facts.resolved[facts.classes.find((each) => each !== "CC0") ?? "CC1"];
  const remedies: string[] = [];
  const tiers = Object.entries(facts.controls)
    .sort(([a], [b]) => Number(b === inUse) - Number(a === inUse))
    .map(([label, verdicts]) => [
      label === inUse ? `${label}, in use` : `${label}, with --substrate ${label}`,
      ...describeControls(verdicts, remedies),
      ...(facts.limitations[label] ?? []).map((limitation) => `  limit: ${limitation}`),
    ]);
  return [
    [`Host: ${describeHost(facts.host)}`, `Classes: ${classes || "none, so no tool will run"}`],
    ...tiers.slice(0, 1),
    tiers.length > 0 ? ["Features", ...describeSupport(facts)] : [],
    ...tiers.slice(1),
    Object.entries(facts.unavailable).map(([label, why]) => `${label} is unavailable: ${why}`),
    remedies.length > 0 ? ["Remedies", ...remedies.map((text, at) => `  [${at + 1}] ${text}`)] : [],
  ].filter((lines) => lines.length > 0).map((lines) => lines.join("\n")).join("\n\n");
}
