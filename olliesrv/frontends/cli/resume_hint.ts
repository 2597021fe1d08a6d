import { shellQuote } from "../../../lib/base/shell_quote.ts";
import type { ClientFlags } from "../../client/connect.ts";

/** The command line that returns to `session` on the same service, with `hosts` allowed. */
export function resumeCommand(
  command: "ask" | "chat",
  session: string,
  flags: ClientFlags,
  hosts: readonly string[] = [],
): string {
  const options = [
    ["addr", flags.addr],
    ["token-file", flags["token-file"]],
    ["session", session],
    ...hosts.map((host) => ["allow", host]),
  ].flatMap(([name, value]) => value === undefined ? [] : `--${name} ${shellQuote(value)}`);
  return `olliesrv ${command} ${options.join(" ")}`;
}
