import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { writeAllSync } from "../../lib/base/bytes.ts";
import { attempt, messageOf, UserError } from "../../lib/base/errors.ts";

/** What the holder of a data folder's lock writes in it. */
export interface ServiceInfo {
  readonly format: 1;
  readonly pid: number;
  /** Tells apart the hosts and containers that may share a data folder. */
  readonly pidSpace: string;
  /** Empty while the service starts or stops. */
  readonly addresses: readonly string[];
  readonly tokenFile?: string;
}

export interface DataLock extends Disposable {
  announce(addresses: readonly string[], tokenFile?: string): void;
}

/** A client that looks at the lock holds it for an instant, so one refusal proves nothing. */
const LOCK_TRIES = 20;
const LOCK_RETRY_MS = 10;

const lockPath = (data: string): string => join(data, "lock");

/** Runs `write`, which writes in the data folder, and explains its failure. */
export function writingData<Result>(data: string, write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    throw new UserError(
      `cannot write in the data folder ${data}: ${messageOf(error)}. ` +
        "Free some disk space, make it writable, or set OLLIE_DATA_PATH to another folder",
    );
  }
}

export function pidSpace(): string {
  return attempt(() =>
    Deno.readTextFileSync("/proc/sys/kernel/random/boot_id").trim() +
    Deno.readLinkSync("/proc/self/ns/pid")
  ) ?? "";
}

/** Checked by hand, because every client reads it and zod would double a client's start-up. */
function isServiceRecord(value: unknown): value is ServiceInfo {
  const { pid, addresses, tokenFile } = (value ?? {}) as Record<string, unknown>;
  return Number.isInteger(pid) && Number(pid) > 0 &&
    Array.isArray(addresses) && addresses.every((address) => typeof address === "string") &&
    (tokenFile === undefined || typeof tokenFile === "string");
}

/** The kernel drops the lock with its holder, so a record left by a crash never counts. */
export function isLocked(data: string): boolean {
  using file = attempt(() => Deno.openSync(lockPath(data)));
  return file !== undefined && !file.tryLockSync(false);
}

/** The record of the olliesrv that holds `data`, if one does. */
export function lockHolder(data: string): ServiceInfo | undefined {
  if (!isLocked(data)) return undefined;
  const record: unknown = attempt(() => JSON.parse(Deno.readTextFileSync(lockPath(data))));
  return isServiceRecord(record) ? record : undefined;
}

/** A crash's record goes first, or a client could take it for the new holder's. */
function takeOver(file: Deno.FsFile): boolean {
  if (!file.tryLockSync(false)) return false;
  file.truncateSync(0);
  file.unlockSync();
  return file.tryLockSync(true);
}

export async function lockData(data: string): Promise<DataLock> {
  const file = writingData(
    data,
    () => Deno.openSync(lockPath(data), { append: true, create: true, mode: 0o600 }),
  );
  for (let tries = 1; !takeOver(file); tries++) {
    if (tries === LOCK_TRIES) {
      file.close();
      const holder = lockHolder(data);
      throw new UserError(
        `another olliesrv${holder ? ` (process ${holder.pid})` : ""} already uses ${data}; ` +
          "run olliesrv stop, or set OLLIE_DATA_PATH to another folder",
      );
    }
    await delay(LOCK_RETRY_MS);
  }
  const announce = (addresses: readonly string[], tokenFile?: string): void => {
    const record: ServiceInfo = {
      format: 1,
      pid: Deno.pid,
      pidSpace: pidSpace(),
      addresses,
      tokenFile,
    };
    writingData(data, () => {
      file.truncateSync(0);
      writeAllSync(file, `${JSON.stringify(record)}\n`);
    });
  };
  announce([]);
  return {
    announce,
    [Symbol.dispose]() {
      attempt(() => file.truncateSync(0));
      file.close();
    },
  };
}
