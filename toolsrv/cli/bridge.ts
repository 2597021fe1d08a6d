import { UsageError, UserError } from "../../lib/base/errors.ts";
import { VERSION } from "../../lib/base/version.ts";
import { defineCommand } from "../../lib/cli/command.ts";
import { parseDuration } from "../../lib/cli/duration.ts";
import { print } from "../../lib/cli/output.ts";
import { PROTOCOL_VERSION } from "../../lib/protocol/operations.ts";
import { reachService } from "../bridge/connect.ts";
import { relay } from "../bridge/relay.ts";

const IDLE = "OLLIE_REMOTE_IDLE";

export default defineCommand({
  usage: "[--protocol N] [--announce TEXT] [--check] [--idle DURATION]",
  description:
    "Joins stdin and stdout to this host's lasting toolsrv, and starts one if none answers.\n" +
    "It proves the token for its client. --host runs it through ssh.",
  flags: {
    protocol: { value: "N", help: "fail unless this toolsrv speaks protocol N" },
    announce: { value: "TEXT", help: "print this line before 9P begins" },
    check: { help: "announce and exit, and start nothing" },
    idle: {
      value: "DURATION",
      help: `a toolsrv that it starts exits after this long unused (default: $${IDLE}, or 30m)`,
    },
  },
  examples: ["ssh box toolsrv bridge", "toolsrv bridge --protocol 2 --check"],
  async run(flags, operands) {
    if (operands.length > 0) {
      throw new UsageError(`bridge takes no operand, such as ${operands[0]}`);
    }
    if (flags.protocol !== undefined && flags.protocol !== String(PROTOCOL_VERSION)) {
      throw new UserError(
        `this toolsrv (${VERSION}) speaks protocol ${PROTOCOL_VERSION}, and its client speaks ` +
          `${flags.protocol}; use the same version of both`,
      );
    }
    const idle = flags.idle ?? (Deno.env.get(IDLE) || "30m");
    parseDuration(idle, flags.idle === undefined ? IDLE : "--idle");
    const service = flags.check ? undefined : await reachService(idle);
    if (flags.announce !== undefined) print(flags.announce);
    if (service) await relay(service.stream, service.token);
    return 0;
  },
});
