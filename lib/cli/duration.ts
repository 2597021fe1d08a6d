import { UsageError } from "../base/errors.ts";

const UNIT_MS: Readonly<Record<string, number>> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};

/** Milliseconds, or Infinity for `never`. `origin` names the flag or variable in an error. */
export function parseDuration(text: string, origin: string): number {
  if (text === "never") return Infinity;
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)?$/.exec(text) ?? [];
  const ms = Number(amount) * (UNIT_MS[unit] ?? NaN);
  if (ms >= 1) return ms;
  throw new UsageError(
    `${origin} takes a time above zero, as 500ms, 30s, 10m or 2h, or never; ` +
      `not ${JSON.stringify(text)}`,
  );
}
