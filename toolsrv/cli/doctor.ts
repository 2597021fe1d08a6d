import { defineCommand } from "../../lib/cli/command.ts";
import { print } from "../../lib/cli/output.ts";
import { UsageError } from "../../lib/host/errors.ts";
import { inert } from "../../lib/host/terminal_text.ts";
import { hostSandboxes } from "../host_sandboxes.ts";
import { describeTarget } from "./doctor_text.ts";

export default defineCommand({
  usage: "[--json]",
  description: "Probes this host, and prints what each substrate enforces here, with remedies.\n" +
    "Exits 1 when it cannot confine tools at all.",
  flags: { json: { help: "print the facts as JSON" } },
  examples: ["toolsrv doctor", "toolsrv doctor --json | jq .controls"],
  async run(flags, operands) {
    if (operands.length > 0) throw new UsageError(`unexpected argument ${operands[0]}`);
    const sandboxes = await hostSandboxes();
    const facts = await sandboxes.facts().finally(() => sandboxes.close());
    print(flags.json ? JSON.stringify(facts, null, 2) : inert(describeTarget(facts)));
    return facts.classes.length > 0 ? 0 : 1;
  },
});
