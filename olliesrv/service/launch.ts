import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { attempt, UserError } from "../../lib/host/errors.ts";
import { ensureOwnFolder } from "../../lib/host/private_folder.ts";
import { selfCommand } from "../../lib/host/self.ts";
import { isLocked, lockHolder, type ServiceRecord } from "./lock.ts";

const START_TIMEOUT_MS = 60_000;
const POLL_MS = 4;
const LOG_LIMIT = 8 * 2 ** 20;

/** Deno cannot give a child a file as its output. Stray descriptors would keep pipes from ending. */
const INTO_LOG = 'log=$1; shift; exec "$@" >>"$log" 2>&1 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-';

export const logPath = (data: string): string => join(data, "olliesrv.log");

/** Creates or rotates the log, and returns its length. */
function prepareLog(log: string): number {
  if ((attempt(() => Deno.statSync(log).size) ?? 0) > LOG_LIMIT) Deno.renameSync(log, `${log}.old`);
  using file = Deno.openSync(log, { append: true, create: true, mode: 0o600 });
  return file.statSync().size;
}

/** Starts fgstart detached. Returns a check that throws, with the cause, once it has exited. */
async function spawnService(data: string, flags: string[]): Promise<() => void> {
  const log = logPath(data);
  const logged = prepareLog(log);
  const { path, args, env } = await selfCommand("olliesrv", ["fgstart", ...flags]);
  // The service resolves relative paths here, and then leaves this directory.
  const child = new Deno.Command("/bin/sh", {
    args: ["-c", INTO_LOG, "sh", log, path, ...args],
    env,
    detached: true,
    stdin: "null",
    stdout: "null",
    stderr: "null",
  }).spawn();
  let ended: Deno.CommandStatus | undefined;
  child.status.then((status) => ended = status);
  child.unref();
  return () => {
    // A `fgstart` that got the lock first serves just as well.
    if (!ended || isLocked(data)) return;
    const said = new TextDecoder().decode(Deno.readFileSync(log).subarray(logged)).trim();
    const cause = said.replace(/^olliesrv: /, "") || `it ended with ${ended.signal ?? ended.code}`;
    throw new UserError(`the service did not start: ${cause}`);
  };
}

/** The service of `data` once it listens. When there is none, one is started with `flags`. */
export async function ensureService(
  data: string,
  flags: string[] = [],
): Promise<{ record: ServiceRecord; started: boolean }> {
  ensureOwnFolder(data, "data folder");
  // Clients take turns, so that of several that find the service down only one starts it.
  using turn = Deno.openSync(join(data, "start.lock"), { write: true, create: true, mode: 0o600 });
  await turn.lock(true);
  let checkChild: (() => void) | undefined;
  for (const deadline = Date.now() + START_TIMEOUT_MS; Date.now() < deadline;) {
    const record = lockHolder(data);
    if (record?.addresses.length) return { record, started: checkChild !== undefined };
    if (checkChild) checkChild();
    else if (!isLocked(data)) checkChild = await spawnService(data, flags);
    await delay(POLL_MS);
  }
  throw new UserError(
    `the service does not listen after ${START_TIMEOUT_MS / 1000} s; ` +
      `see ${logPath(data)}, and end it with olliesrv stop`,
  );
}
