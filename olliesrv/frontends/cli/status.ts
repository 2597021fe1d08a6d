import { formatAddress } from "../../../lib/9p/address.ts";
import { defineCommand, noOperands } from "../../../lib/cli/command.ts";
import { print, warn } from "../../../lib/cli/output.ts";
import { dataFolder } from "../../../lib/host/files/paths.ts";
import { CLIENT_FLAGS, findService, ServiceDown } from "../../client/connect.ts";
import { shownAddress } from "../../service/addresses.ts";
import { lockHolder } from "../../service/lock.ts";

function whyDown(): string {
  const holder = lockHolder(dataFolder());
  return holder
    ? `process ${holder.pid} holds ${dataFolder()} but does not answer; olliesrv stop ends it`
    : "not running; start it with olliesrv start";
}

export default defineCommand({
  usage: "[FLAGS]",
  description: "Prints the service's socket path or address. Exits 1 when it is down.",
  flags: { json: { help: "print a JSON object" }, ...CLIENT_FLAGS },
  examples: ["olliesrv status", "olliesrv status --json"],
  async run(flags, operands) {
    noOperands(operands);
    const found = await findService(flags).catch((error) => {
      if (error instanceof ServiceDown) return error;
      throw error;
    });
    if (!found || found instanceof ServiceDown) {
      if (flags.json) print(JSON.stringify({ running: false }));
      warn(`olliesrv: ${found?.message ?? whyDown()}`);
      return 1;
    }
    await found.client.close();
    const address = formatAddress(found.address);
    const holder = lockHolder(dataFolder());
    const local = holder?.addresses.includes(address) &&
      { pid: holder.pid, addresses: holder.addresses, data: dataFolder() };
    const socket = found.address.transport === "unix" ? found.address.path : undefined;
    print(
      flags.json
        ? JSON.stringify({ running: true, address, socket, ...local })
        : shownAddress(address),
    );
    return 0;
  },
});
