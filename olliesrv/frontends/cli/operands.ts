import { UsageError } from "../../../lib/base/errors.ts";
import { noOperands } from "../../../lib/cli/command.ts";

/** The only operand, a path in the served tree. */
export function onePath([path, ...rest]: string[], fallback?: string): string {
  noOperands(rest);
  const chosen = path ?? fallback;
  if (chosen === undefined) throw new UsageError("give the path of a served file, such as s/idx");
  return chosen;
}
