import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { attempt, UserError } from "../../lib/base/errors.ts";
import { openStartLock, spawnDetached } from "../../lib/host/detached.ts";
import { ensureOwnFolder } from "../../lib/host/files/private_folder.ts";
import { selfCommand } from "../../lib/host/self.ts";
import { isLocked, lockHolder, type ServiceInfo, writingData } from "./lock.ts";

const START_TIMEOUT_MS = 60_000;
const POLL_MS = 4;

const logPath = (data: string): string => join(data, "olliesrv.log");

/** Starts `fgstart` detached. Returns a function that throws the cause if it has since exited. */
async function spawnService(data: string, flags: string[]): Promise<() => void> {
  const command = await selfCommand("olliesrv", ["fgstart", ...flags]);
  const exitCause = writingData(data, () => {
    // On a full disk the service could not even log why it failed.
    const probe = join(data, "start.probe");
    try {
      Deno.writeTextFileSync(probe, "\n");
    } finally {
      attempt(() => Deno.removeSync(probe));
    }
    return spawnDetached(command, logPath(data));
  });
  return () => {
    const cause = exitCause();
    // The exit is harmless if another `fgstart` took the lock first.
    if (cause && !isLocked(data)) throw new UserError(`the service did not start: ${cause}`);
  };
}

/** Waits until the service for `data` listens. If none is running, starts one with `flags`. */
export async function ensureService(
  data: string,
  flags: string[] = [],
): Promise<{ info: ServiceInfo; started: boolean }> {
  ensureOwnFolder(data, "data folder");
  using startLock = writingData(data, () => openStartLock(data));
  await startLock.lock(true);
  let checkChild: (() => void) | undefined;
  for (const deadline = Date.now() + START_TIMEOUT_MS; Date.now() < deadline;) {
    const info = lockHolder(data);
    if (info?.addresses.length) return { info, started: checkChild !== undefined };
    if (checkChild) checkChild();
    else if (!isLocked(data)) checkChild = await spawnService(data, flags);
    await delay(POLL_MS);
  }
  throw new UserError(
    `the service does not listen after ${START_TIMEOUT_MS / 1000} s; ` +
      `see ${logPath(data)}, and end it with olliesrv stop`,
  );
}
