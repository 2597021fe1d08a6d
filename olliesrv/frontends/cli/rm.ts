import { UsageError, UserError } from "../../../lib/base/errors.ts";
import { defineCommand } from "../../../lib/cli/command.ts";
import { CLIENT_FLAGS, withServedPath } from "../../client/connect.ts";
import { listedSessions } from "../../client/listed_sessions.ts";

export default defineCommand({
  usage: "[FLAGS] SESSION...",
  description:
    "Ends sessions, with their subagents, jobs and checkpoints. The workspace stays as it is.",
  flags: CLIENT_FLAGS,
  examples: ["olliesrv rm review", "olliesrv rm first second"],
  run(flags, names) {
    if (names.length === 0) throw new UsageError("give a session's name; olliesrv ps lists them");
    return withServedPath(flags, "s", async (client) => {
      const existing = async (): Promise<Set<string>> =>
        new Set((await listedSessions(client)).map(({ name }) => name));
      const unknown = [...new Set(names).difference(await existing())];
      if (unknown.length > 0) {
        throw new UserError(
          `nothing was ended: there is no session ${unknown.join(", ")}; olliesrv ps lists them`,
        );
      }
      for (const name of names) {
        // A subagent that is named after its parent has already gone with it.
        await client.remove(["s", name]).catch(async (error) => {
          if ((await existing()).has(name)) throw error;
        });
      }
    });
  },
});
