import { isDirectory, type Stat } from "../../../lib/9p/messages.ts";
import { inert } from "../../../lib/base/terminal_text.ts";
import { defineCommand } from "../../../lib/cli/command.ts";
import { print } from "../../../lib/cli/output.ts";
import { CLIENT_FLAGS, withServedPath } from "../../client/connect.ts";
import { onePath } from "./operands.ts";

function details(stat: Stat): string {
  const rights = [..."rwxrwxrwx"].map((letter, at) => stat.mode & (0o400 >> at) ? letter : "-");
  return `${isDirectory(stat) ? "d" : "-"}${rights.join("")} ${String(stat.length).padStart(9)} `;
}

export default defineCommand({
  usage: "[FLAGS] [PATH]",
  description: "Lists a served directory, a name a line.",
  flags: { long: { short: "l", help: "show each mode and length" }, ...CLIENT_FLAGS },
  examples: ["olliesrv ls", "olliesrv ls -l s/work"],
  run(flags, operands) {
    const path = onePath(operands, "/");
    return withServedPath(flags, path, async (client) => {
      const stat = await client.stat(path);
      for (const entry of isDirectory(stat) ? await client.list(path) : [stat]) {
        print(`${flags.long ? details(entry) : ""}${inert(entry.name)}`);
      }
    });
  },
});
