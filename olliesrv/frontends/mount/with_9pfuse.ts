/** Mounts with plan9port's 9pfuse, on systems other than Linux. */
import { UsageError, UserError } from "../../../lib/base/errors.ts";
import { print, warn } from "../../../lib/cli/output.ts";
import { namespaceFolder } from "../../../lib/host/files/namespace.ts";
import { canonicalPath, dataFolder, isWithin } from "../../../lib/host/files/paths.ts";
import { isExecutable } from "../../../lib/host/files/probes.ts";
import { findInstalledProgram } from "../../../lib/host/processes/programs.ts";
import { type ClientFlags, connect, findService } from "../../client/connect.ts";

/** Looks in $PLAN9/bin, since plan9port is often built in a user's own folder. */
function inPlan9(name: string): string | undefined {
  const path = `${Deno.env.get("PLAN9")}/bin/${name}`;
  return path.startsWith("/") && isExecutable(path) ? path : undefined;
}

async function run(name: string, args: string[], remedy: string): Promise<void> {
  const program = findInstalledProgram(name) ?? inPlan9(name);
  if (!program) throw new UserError(`a mount on this system needs ${name}; ${remedy}`);
  const { success } = await new Deno.Command(program, { args, stdin: "null" }).spawn().status;
  if (!success) throw new UserError(`${name} failed; ${remedy}`);
}

export async function mountWith9pfuse(
  folder: string,
  flags: ClientFlags & { unmount?: boolean; foreground?: boolean },
): Promise<number> {
  if (flags.unmount) {
    await run("umount", [folder], "check that the folder is mounted, and not in use");
    return 0;
  }
  if (flags.foreground) throw new UsageError("--foreground works on Linux only");
  // 9pfuse cannot tell a sandbox from the user, so mount only where no sandbox has access.
  if (![dataFolder(), namespaceFolder()].some((own) => isWithin(folder, canonicalPath(own)))) {
    throw new UserError(
      `a sandbox might reach ${folder}; on this system mount on ${dataFolder()}/mnt, and link to it`,
    );
  }
  await (await connect(flags)).close();
  const found = await findService(flags);
  await found?.client.close();
  if (found?.address.transport !== "unix") {
    throw new UserError("9pfuse cannot prove a token; give the service a Unix socket");
  }
  const install =
    "install plan9port and set PLAN9, with macFUSE on macOS or the fusefs module on FreeBSD";
  await run("9pfuse", [found.address.path, folder], install);
  warn("9pfuse serves this mount. Unmount it with olliesrv mount --unmount.");
  print(folder);
  return 0;
}
