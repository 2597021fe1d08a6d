import { UsageError } from "../../lib/base/errors.ts";
import { defineCommand } from "../../lib/cli/command.ts";
import { warn } from "../../lib/cli/output.ts";
import { continueFromPrivateCopy } from "../../lib/host/self.ts";
import { requestFromFlags, SANDBOX_FLAGS } from "../../lib/policy/flags.ts";
import {
  describeShortfalls,
  otherNotes,
  summarizeSandbox,
} from "../../lib/protocol/report_text.ts";
import { runCommand } from "./run_command.ts";
import { withRunSandbox } from "./run_sandbox.ts";

export default defineCommand({
  usage: "[FLAGS] -- COMMAND…",
  description: "Runs COMMAND in a new sandbox, and ends all that it started when it exits.\n" +
    "Exits with COMMAND's code, or 125 when the sandbox is refused or lost.",
  flags: SANDBOX_FLAGS,
  operandsEndFlags: true,
  examples: [
    "toolsrv run -- npm test",
    "toolsrv run --policy ./ci.yaml --accept memory -- make",
    "toolsrv run --cwd ~/src/app -- sh -c 'cat ~/.ssh/config'",
    "toolsrv run --host me@box --cwd /src/app -- make",
  ],
  async run(flags, argv) {
    if (argv.length === 0) throw new UsageError("no command to run; give one after --");
    await continueFromPrivateCopy("toolsrv");
    const request = await requestFromFlags(flags, Deno.cwd());
    return await withRunSandbox(request, async ({ spawner, report, finish }) => {
      const notes = otherNotes(report);
      if (describeShortfalls(report).length > 0 || notes.length < report.notes.length) {
        warn(`toolsrv: ${summarizeSandbox(report)}`);
      }
      for (const note of notes) warn(`toolsrv: ${note}`);
      let failure: string | undefined;
      try {
        const result = await runCommand(spawner, argv);
        failure = result.failure;
        return result.code;
      } finally {
        for (const notice of await finish(failure)) warn(`toolsrv: ${notice}`);
      }
    });
  },
});
