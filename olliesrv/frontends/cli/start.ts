import { resolve } from "node:path";
import { type Address, formatAddress } from "../../../lib/9p/address.ts";
import { UserError } from "../../../lib/base/errors.ts";
import { defineCommand, noOperands } from "../../../lib/cli/command.ts";
import { print, warn } from "../../../lib/cli/output.ts";
import { dataFolder } from "../../../lib/host/files/paths.ts";
import { addressInLock, connectTo } from "../../client/connect.ts";
import { listenAddresses, SERVICE_FLAGS, shownAddress } from "../../service/addresses.ts";
import { applyDefaults } from "../../service/defaults.ts";
import { ensureService } from "../../service/launch.ts";
import type { ServiceInfo } from "../../service/lock.ts";

function listensOn({ addresses }: ServiceInfo, wanted: Address): boolean {
  const text = formatAddress(wanted);
  const anyPort = wanted.transport === "tcp" && wanted.port === 0;
  return addresses.some((bound) => (anyPort ? bound.replace(/\d+$/, "0") : bound) === text);
}

export default defineCommand({
  usage: "[FLAGS]",
  description: "Starts the service in the background, and prints its addresses once it answers.\n" +
    "Its log is olliesrv.log in the data folder. TCP always needs a token, and is not encrypted.",
  flags: SERVICE_FLAGS,
  examples: ["olliesrv start", "olliesrv start --listen 'tcp!127.0.0.1!5640'"],
  async run(flags, operands) {
    noOperands(operands);
    applyDefaults();
    const wanted = listenAddresses(flags.listen);
    const tokenFile = flags["token-file"] && resolve(flags["token-file"]);
    const { info, started } = await ensureService(dataFolder(), [
      ...wanted.map((address) => `--listen=${formatAddress(address)}`),
      ...tokenFile === undefined ? [] : [`--token-file=${tokenFile}`],
    ]);
    if (!started) {
      const same = wanted.every((address) => listensOn(info, address)) &&
        (tokenFile === undefined || tokenFile === info.tokenFile);
      const running = `already running as process ${info.pid}`;
      if (!same) {
        throw new UserError(
          `${running}, on ${info.addresses.join(" ")}; ` +
            "to change its addresses or token, run olliesrv stop first",
        );
      }
      warn(`olliesrv is ${running}.`);
    }
    await (await connectTo(addressInLock(info))).close();
    for (const address of info.addresses) print(shownAddress(address));
    if (info.tokenFile) warn(`TCP is not encrypted. Its token is in ${info.tokenFile}`);
    return 0;
  },
});
