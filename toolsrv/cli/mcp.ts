import { UsageError } from "../../lib/base/errors.ts";
import { defineCommand } from "../../lib/cli/command.ts";
import { continueFromPrivateCopy } from "../../lib/host/self.ts";
import { requestFromFlags, SANDBOX_FLAGS } from "../../lib/policy/flags.ts";

export default defineCommand({
  usage: "[FLAGS]",
  description: "Serves the model's tools to another agent, as an MCP server on stdio.\n" +
    "They share one sandbox, which ends when stdin does. Exits with 125 when it is refused.\n" +
    "Switch off the agent's own shell and file tools, which this does not confine.",
  flags: SANDBOX_FLAGS,
  examples: [
    "toolsrv mcp --allow registry.example.org",
    "toolsrv mcp --host me@box --cwd /src/app",
  ],
  async run(flags, operands) {
    if (operands.length > 0) throw new UsageError(`mcp takes no operand, such as ${operands[0]}`);
    await continueFromPrivateCopy("toolsrv");
    const request = await requestFromFlags(flags, Deno.cwd());
    const { serveMcp } = await import("../mcp/service.ts");
    return await serveMcp(request);
  },
});
