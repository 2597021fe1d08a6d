import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf, UsageError, UserError } from "../../../lib/base/errors.ts";
import { defineCommand } from "../../../lib/cli/command.ts";
import { print, warn } from "../../../lib/cli/output.ts";
import { findFusermount, unmount } from "../../../lib/fuse/fusermount.ts";
import { spawnDetached } from "../../../lib/host/detached.ts";
import { followLinks } from "../../../lib/host/files/links.ts";
import { cacheFolder, configFolder, dataFolder, isWithin } from "../../../lib/host/files/paths.ts";
import { ensureOwnFolder } from "../../../lib/host/files/private_folder.ts";
import { isFolder } from "../../../lib/host/files/probes.ts";
import { isTreeMount } from "../../../lib/host/files/tree_mounts.ts";
import { continueFromPrivateCopy, selfCommand } from "../../../lib/host/self.ts";
import { CLIENT_FLAGS, type ClientFlags, connect } from "../../client/connect.ts";
import { applyDefaults } from "../../service/defaults.ts";

const START_TIMEOUT_MS = 60_000;
const POLL_MS = 5;

function prepareFolder(folder: string): void {
  if ([configFolder(), cacheFolder()].some((own) => isWithin(folder, followLinks(own).real))) {
    throw new UserError(`${folder} lies among Ollie's own files; mount somewhere else`);
  }
  let entries: Deno.DirEntry[];
  try {
    Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
    entries = [...Deno.readDirSync(folder)];
  } catch (error) {
    throw new UserError(`cannot mount on ${folder}: ${messageOf(error)}; name an empty folder`);
  }
  if (entries.length > 0) {
    throw new UserError(`${folder} holds files, which a mount would hide; name an empty folder`);
  }
}

async function mountInBackground(folder: string, flags: ClientFlags): Promise<void> {
  await (await connect(flags)).close();
  ensureOwnFolder(dataFolder(), "data folder");
  const log = join(dataFolder(), "mount.log");
  const given = (["addr", "token-file"] as const)
    .flatMap((name) => flags[name] === undefined ? [] : [`--${name}=${flags[name]}`]);
  const command = await selfCommand("olliesrv", ["mount", "--foreground", ...given, folder]);
  const exitCause = spawnDetached(command, log);
  for (const deadline = Date.now() + START_TIMEOUT_MS; !isTreeMount(folder); await delay(POLL_MS)) {
    const cause = exitCause();
    if (cause) throw new UserError(cause);
    if (Date.now() > deadline) throw new UserError(`${folder} is still not mounted; see ${log}`);
  }
}

export default defineCommand({
  usage: "[FLAGS] [DIR]",
  description: "Mounts the served files on DIR, an empty folder that is made if need be, and\n" +
    "prints its path. The mount goes when the service does. No sandbox can use it.\n" +
    "DIR is OLLIE if that is set, and else ~/mnt/ollie.",
  flags: {
    unmount: { short: "u", help: "unmount DIR" },
    foreground: { help: "serve the mount until Ctrl-C, and log to stderr" },
    ...CLIENT_FLAGS,
  },
  examples: ["olliesrv mount ~/mnt/ollie", "olliesrv mount --unmount ~/mnt/ollie"],
  async run(flags, operands) {
    if (operands.length > 1 || operands[0] === "") throw new UsageError("give one folder");
    if (flags.foreground) await continueFromPrivateCopy("olliesrv");
    applyDefaults();
    const named = operands[0] ?? (Deno.env.get("OLLIE") || join(homedir(), "mnt/ollie"));
    const folder = followLinks(resolve(named)).real;
    if (Deno.build.os !== "linux") {
      const { mountWith9pfuse } = await import("../mount/with_9pfuse.ts");
      if (!flags.unmount) prepareFolder(folder);
      return await mountWith9pfuse(folder, flags);
    }
    const fusermount = findFusermount();
    if (isTreeMount(folder)) {
      if (!flags.unmount && isFolder(join(folder, "s"))) {
        warn(`olliesrv is already mounted on ${folder}.`);
        print(folder);
        return 0;
      }
      await unmount(fusermount, folder);
    } else if (flags.unmount) warn(`olliesrv is not mounted on ${folder}.`);
    if (flags.unmount) return 0;
    prepareFolder(folder);
    if (flags.foreground) {
      const { serveMount } = await import("../mount/serve.ts");
      return await serveMount(await connect(flags), { fusermount, folder, addr: flags.addr });
    }
    await mountInBackground(folder, flags);
    print(folder);
    return 0;
  },
});
