import type { HostFacts } from "../../lib/host/facts.ts";
import type { TargetFacts } from "../../lib/sandbox/contract.ts";
import { CONTROLS, type Verdicts } from "../../lib/sandbox/controls.ts";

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

function describeControls(verdicts: Verdicts): string[] {
  return CONTROLS.flatMap((control) => {
    const verdict = verdicts[control];
    const row = `  ${control.padEnd(10)} ${verdict.level}`;
    return verdict.level === "enforced"
      ? [row]
      : [`${row}: ${verdict.reason}`, `${" ".repeat(13)}remedy: ${verdict.remedy}`];
  });
}

export function describeTarget(facts: TargetFacts): string {
  const classes = facts.classes.map((each) => `${each} (${facts.resolved[each]})`).join(", ");
  return [
    `Host: ${describeHost(facts.host)}`,
    `Classes: ${classes || "none, so no tool will run"}`,
    ...Object.entries(facts.controls).flatMap(([label, verdicts]) => [
      "",
      label,
      ...describeControls(verdicts),
      ...(facts.limitations[label] ?? []).map((limitation) => `  limit: ${limitation}`),
    ]),
    ...Object.entries(facts.unavailable).map(([label, why]) => `\n${label} is unavailable: ${why}`),
  ].join("\n");
}
