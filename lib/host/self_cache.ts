import { join } from "node:path";
import { attempt } from "../base/errors.ts";
import { cacheFolder } from "./files/paths.ts";
import { ensureOwnFolder } from "./files/private_folder.ts";

/** A file in each copy. Running processes hold a shared lock on it; its mtime is the last start. */
const USE_MARK = "used";
const STALE_AFTER_MS = 24 * 60 * 60 * 1000;

const held = new Map<string, Deno.FsFile>();

/** The folder that holds the private copies. deploy/packed_header.sh uses the same layout. */
export function copiesFolder(): string {
  const folder = join(cacheFolder(), "code");
  for (const path of [cacheFolder(), folder]) ensureOwnFolder(path, "cache folder");
  return Deno.realPathSync(folder);
}

function openMark(copy: string): Deno.FsFile {
  return Deno.openSync(join(copy, USE_MARK), { read: true, write: true, create: true });
}

/** Keeps `copy` from being pruned while this process lives, and for a day from now. */
export function holdCopy(copy: string): void {
  if (held.has(copy)) return;
  const mark = openMark(copy);
  mark.lockSync(false);
  mark.utimeSync(new Date(), new Date());
  held.set(copy, mark);
}

/** Returns the copy called `name`, and holds it. A missing one is made by `fill`, atomically. */
export function privateCopy(name: string, fill: (folder: string) => void): string {
  const copies = copiesFolder();
  const copy = join(copies, name);
  const isWhole = () => attempt(() => Deno.statSync(join(copy, USE_MARK))) !== undefined;
  if (isWhole()) attempt(() => holdCopy(copy));
  // Checked again, since the copy may have been pruned while `holdCopy` waited for the lock.
  if (isWhole()) return copy;
  held.get(copy)?.close();
  held.delete(copy);
  const draft = Deno.makeTempDirSync({ dir: copies, prefix: "draft-" });
  try {
    fill(draft);
    openMark(draft).close();
    Deno.renameSync(draft, copy);
  } catch (error) {
    Deno.removeSync(draft, { recursive: true });
    if (!isWhole()) throw error;
  }
  holdCopy(copy);
  return copy;
}

/** Copies an executable and syncs it, so that a crash cannot leave it empty in a finished copy. */
export function copyProgram(from: string, to: string): void {
  Deno.copyFileSync(from, to);
  Deno.chmodSync(to, 0o755);
  using file = Deno.openSync(to);
  file.syncDataSync();
}

function isStale(path: string): boolean {
  const used = attempt(() => Deno.statSync(join(path, USE_MARK))) ?? Deno.statSync(path);
  return Date.now() - (used.mtime?.getTime() ?? Date.now()) > STALE_AFTER_MS;
}

/** Removes the copies that no process holds, and that have not been started for a day. */
export function pruneCopies(): void {
  const copies = copiesFolder();
  for (const { name } of [...Deno.readDirSync(copies)]) {
    attempt(() => {
      const copy = join(copies, name);
      if (!isStale(copy)) return;
      using mark = openMark(copy);
      if (!mark.tryLockSync(true)) return;
      // Renamed first, so that a partly removed copy is never found under its real name.
      const trash = join(copies, `stale-${crypto.randomUUID()}`);
      Deno.renameSync(copy, trash);
      Deno.removeSync(trash, { recursive: true });
    });
  }
}
