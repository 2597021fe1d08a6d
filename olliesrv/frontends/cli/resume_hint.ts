import { shellQuote } from "../../../lib/base/shell_quote.ts";
import type { ClientFlags } from "../../client/connect.ts";

/** The command line that returns to `session` on the same service, with `grants` added. */
export function resumeCommand(
  command: "ask" | "chat",
  session: string,
  flags: ClientFlags,
  grants: readonly (readonly [flag: string, value: string])[] = [],
): string {
  const options = [
    ["addr", flags.addr],
    ["token-file", flags["token-file"]],
    ["session", session],
    ...grants,
  ].flatMap(([name, value]) => value === undefined ? [] : `--${name} ${shellQuote(value)}`);
  return `olliesrv ${command} ${options.join(" ")}`;
}
