import { defineCommand } from "../../lib/cli/command.ts";
import { warn } from "../../lib/cli/output.ts";
import { UsageError, UserError } from "../../lib/host/errors.ts";
import { continueFromPrivateCopy } from "../../lib/host/self.ts";
import { SandboxLost } from "../../lib/sandbox/contract.ts";
import { requestFromFlags, SANDBOX_FLAGS } from "../../lib/sandbox/flags.ts";
import { hostSandboxes } from "../host_sandboxes.ts";
import { describeShortfalls, summarizeSandbox } from "../../lib/sandbox/shortfalls.ts";
import { runPiped } from "./run_piped.ts";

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
      if (describeShortfalls(report).length > 0) warn(`toolsrv: ${summarizeSandbox(report)}`);
      try {
        return await runPiped(substrate, sandbox.ref, argv);
      } catch (error) {
        if (!(error instanceof SandboxLost)) throw error;
        throw new UserError(`the sandbox was lost before the command ended: ${error.message}`, 125);
      } finally {
        await substrate.killSandbox(sandbox.ref);
        for (const notice of await sandbox.audit()) warn(`toolsrv: ${notice}`);
      }
    } finally {
      await sandboxes.close();
    }
  },
});
