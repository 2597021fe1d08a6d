import { defineCommand, noOperands } from "../../../lib/cli/command.ts";
import { continueFromPrivateCopy } from "../../../lib/host/self.ts";
import { listenAddresses, SERVICE_FLAGS } from "../../service/addresses.ts";
import { applyDefaults } from "../../service/defaults.ts";

export default defineCommand({
  usage: "[FLAGS]",
  description: "Runs the service in the foreground until SIGTERM or Ctrl-C. It logs to stderr.\n" +
    "TCP always needs a token, and is not encrypted.",
  flags: SERVICE_FLAGS,
  examples: ["olliesrv fgstart", "olliesrv fgstart --listen 'unix!/run/user/1000/ollie'"],
  async run(flags, operands) {
    noOperands(operands);
    await continueFromPrivateCopy("olliesrv");
    applyDefaults();
    const addresses = listenAddresses(flags.listen);
    const { runService } = await import("../../service/service.ts");
    await runService(addresses, flags["token-file"]);
    return 0;
  },
});
