import { setTimeout as delay } from "node:timers/promises";
import { messageOf, UserError } from "../../../lib/base/errors.ts";
import { defineCommand, noOperands } from "../../../lib/cli/command.ts";
import { warn } from "../../../lib/cli/output.ts";
import { dataFolder } from "../../../lib/host/files/paths.ts";
import { sourceFor, treeMounts } from "../../../lib/host/files/tree_mounts.ts";
import { applyDefaults } from "../../service/defaults.ts";
import { hasReleased, lockHolder, pidSpace } from "../../service/lock.ts";

const STOP_TIMEOUT_MS = 15_000;
const UNMOUNT_TIMEOUT_MS = 3000;
const POLL_MS = 5;

/** Signals the service, and returns whether it released its lock in time. */
async function endWith(signal: Deno.Signal, pid: number): Promise<boolean> {
  try {
    Deno.kill(pid, signal);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) {
      throw new UserError(`cannot signal process ${pid}: ${messageOf(error)}; run as its owner`);
    }
  }
  for (const deadline = Date.now() + STOP_TIMEOUT_MS; Date.now() < deadline; await delay(POLL_MS)) {
    if (hasReleased(dataFolder(), pid)) return true;
  }
  return false;
}

/** Waits for the stopped service's mounts to go away, then unmounts any that are stuck. */
async function awaitUnmounts(pid: number): Promise<void> {
  const left = () => treeMounts().filter(({ source }) => source === sourceFor(pid));
  const deadline = Date.now() + UNMOUNT_TIMEOUT_MS;
  while (left().length > 0 && Date.now() < deadline) await delay(POLL_MS);
  for (const { path } of left()) {
    const { findFusermount, unmount } = await import("../../../lib/fuse/fusermount.ts");
    await unmount(findFusermount(), path);
  }
}

export default defineCommand({
  usage: "",
  description: "Stops the service that holds the data folder, and waits until it has gone.\n" +
    "Running turns and tools end, and its mounts go. Sessions come back at the next start.",
  flags: {},
  examples: ["olliesrv stop"],
  async run(_flags, operands) {
    noOperands(operands);
    applyDefaults();
    const holder = lockHolder(dataFolder());
    if (!holder) {
      warn(`No olliesrv is running on ${dataFolder()}.`);
      return 0;
    }
    if (holder.pidSpace !== pidSpace()) {
      throw new UserError(
        "the service runs on another host or in another container; stop it there",
      );
    }
    if (!await endWith("SIGTERM", holder.pid)) {
      warn(`Process ${holder.pid} has not stopped after ${STOP_TIMEOUT_MS / 1000} s; killing it.`);
      if (!await endWith("SIGKILL", holder.pid)) {
        throw new UserError(`process ${holder.pid} outlives SIGKILL; check the data folder's disk`);
      }
    }
    await awaitUnmounts(holder.pid);
    return 0;
  },
});
