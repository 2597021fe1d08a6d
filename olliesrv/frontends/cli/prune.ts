import { inert } from "../../../lib/base/terminal_text.ts";
import { defineCommand, noOperands } from "../../../lib/cli/command.ts";
import { parseDuration } from "../../../lib/cli/duration.ts";
import { print } from "../../../lib/cli/output.ts";
import { CLIENT_FLAGS, withServedPath } from "../../client/connect.ts";

export default defineCommand({
  usage: "[FLAGS]",
  description:
    "Frees what nothing needs, here and on the hosts that sessions use, and says how much.",
  flags: {
    "dry-run": { help: "only say what would go" },
    "older-than": { value: "DURATION", help: "also end sessions idle for longer, as 12h or 30d" },
    journals: { help: "also delete the journals of ended sessions" },
    undone: { help: "also delete the files that undo and the guards set aside" },
    ...CLIENT_FLAGS,
  },
  examples: ["olliesrv prune --dry-run", "olliesrv prune --older-than 30d --journals"],
  run(flags, operands) {
    noOperands(operands);
    const age = flags["older-than"];
    if (age !== undefined) parseDuration(age, "--older-than");
    const words = [
      ...(["dry-run", "journals", "undone"] as const).filter((name) => flags[name]),
      ...age === undefined ? [] : [`older-than=${age}`],
    ];
    return withServedPath(flags, "prune", async (client) => {
      print(inert(await client.request("prune", `${words.join(" ")}\n`)).trimEnd());
    });
  },
});
