import { join } from "node:path";
import { attempt } from "../base/errors.ts";
import { cacheFolder } from "./files/paths.ts";
import { ensureOwnFolder } from "./files/private_folder.ts";

/** In each copy: its users hold a shared lock on it, and its time is that of the last start. */
const USE_MARK = "used";
const STALE_AFTER_MS = 24 * 60 * 60 * 1000;

const held = new Map<string, Deno.FsFile>();

/** Where the private copies lie, a folder each. deploy/packed_header.sh uses the same layout. */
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

/** The copy called `name`, held. When it is missing, `fill` makes it, and it appears whole. */
export function privateCopy(name: string, fill: (folder: string) => void): string {
  const copies = copiesFolder();
  const copy = join(copies, name);
  const isWhole = () => attempt(() => Deno.statSync(join(copy, USE_MARK))) !== undefined;
  if (isWhole()) attempt(() => holdCopy(copy));
  // Asked again, since the lock may have waited for a pruner.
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

/** Writes a file of a copy to disk, so that a crash cannot leave a whole copy with empty files. */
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

/** Removes the copies that nothing holds and nothing has started for a day. */
export function pruneCopies(): void {
  const copies = copiesFolder();
  for (const { name } of [...Deno.readDirSync(copies)]) {
    attempt(() => {
      const copy = join(copies, name);
      if (!isStale(copy)) return;
      using mark = openMark(copy);
      if (!mark.tryLockSync(true)) return;
      // Renamed first, so that half a copy never stands under a name that is looked for.
      const doomed = join(copies, `stale-${crypto.randomUUID()}`);
      Deno.renameSync(copy, doomed);
      Deno.removeSync(doomed, { recursive: true });
    });
  }
}
