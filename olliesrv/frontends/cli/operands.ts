import { UsageError } from "../../../lib/base/errors.ts";

export function noOperands([extra]: string[]): void {
  if (extra !== undefined) throw new UsageError(`unexpected argument ${extra}`);
}

/** The only operand, a path in the served tree. */
export function onePath([path, ...rest]: string[], fallback?: string): string {
  noOperands(rest);
  const chosen = path ?? fallback;
  if (chosen === undefined) throw new UsageError("give the path of a served file, such as s/idx");
  return chosen;
}
