import { defineCommand } from "../../lib/cli/command.ts";
import { print } from "../../lib/cli/output.ts";

/** A copy of deploy/apparmor/ollie, for users who have no checkout. A test keeps them equal. */
const PROFILE = `\
# Lets Ollie, and no other program, make user namespaces where AppArmor restricts them (Ubuntu 23.10
# and later). Tools cannot make any: their seccomp filter refuses.
#
#   sudo install olliesrv /usr/local/bin/
#   olliesrv toolsrv apparmor | sudo tee /etc/apparmor.d/ollie
#   sudo apparmor_parser -r /etc/apparmor.d/ollie
#   olliesrv stop
#
# The path below must be one that only root can write, or any program could take its name.

abi <abi/4.0>,
include <tunables/global>

profile ollie /usr/local/bin/{olliesrv,toolsrv} flags=(unconfined) {
  userns,

  include if exists <local/ollie>
}`;

export default defineCommand({
  usage: "",
  description: "Prints an AppArmor profile that grants Ollie alone the linux/namespaces tier.\n" +
    "Its first lines say how to install it.",
  flags: {},
  examples: ["toolsrv apparmor | sudo tee /etc/apparmor.d/ollie"],
  run() {
    print(PROFILE);
    return Promise.resolve(0);
  },
});
