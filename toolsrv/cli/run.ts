import { defineCommand } from "../../lib/cli/command.ts";
import { warn } from "../../lib/cli/output.ts";
import { UsageError } from "../../lib/host/errors.ts";
import { continueFromPrivateCopy } from "../../lib/host/self.ts";
import { requestFromFlags, SANDBOX_FLAGS } from "../../lib/sandbox/flags.ts";
import { hostSandboxes } from "../host_sandboxes.ts";
import { describeShortfalls, otherNotes, summarizeSandbox } from "../../lib/sandbox/shortfalls.ts";
import { runCommand } from "./run_command.ts";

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
  ],
  async run(flags, argv) {
    if (argv.length === 0) throw new UsageError("no command to run; give one after --");
    await continueFromPrivateCopy("toolsrv");
    const request = await requestFromFlags(flags, Deno.cwd());
    const sandboxes = await hostSandboxes();
    try {
      const { substrate, sandbox } = await sandboxes.start(request, { env: {}, privatePaths: [] });
      const { report } = sandbox;
      if (
        describeShortfalls(report).length > 0 || otherNotes(report).length < report.notes.length
      ) warn(`toolsrv: ${summarizeSandbox(report)}`);
      for (const note of otherNotes(report)) warn(`toolsrv: ${note}`);
      let failure: string | undefined;
      try {
        const result = await runCommand({
          spawn: (spec, sink) => substrate.execStream(sandbox.ref, spec, sink),
          attach: (options, sink) => substrate.attach(sandbox.ref, options, sink),
        }, argv);
        failure = result.failure;
        return result.code;
      } finally {
        for (const { message } of sandbox.denials(failure)) warn(`toolsrv: ${message}`);
        await substrate.killSandbox(sandbox.ref);
        for (const notice of await sandbox.audit()) warn(`toolsrv: ${notice}`);
      }
    } finally {
      await sandboxes.close();
    }
  },
});
