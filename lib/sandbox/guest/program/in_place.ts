/** Writing into a file itself, for when a new file under its name would not be the same to others. */
import { writeAllSync } from "../../../base/bytes.ts";
import { attempt } from "../../../base/errors.ts";
import { attributesOf } from "../../../host/files/attributes_linux.ts";
import { readUpTo } from "../../../host/files/probes.ts";

/** A user namespace shows every id that it does not map as this one, so two may differ unseen. */
const UNMAPPED_ID = 65534;
const SET_ID_BITS = 0o6000;

/** True if renaming `draft` over `path` loses no link, owner, group, mode, ACL or attribute. */
export function canStandIn(draft: string, path: string): boolean {
  // Only on Linux can the guest read every kind of ACL and attribute.
  if (Deno.build.os !== "linux") return false;
  const [old, fresh] = [Deno.statSync(path), Deno.statSync(draft)];
  if (old.nlink !== 1 || old.uid === UNMAPPED_ID || old.gid === UNMAPPED_ID) return false;
  if (old.uid !== fresh.uid || old.gid !== fresh.gid || old.mode !== fresh.mode) return false;
  const attributes = attributesOf(path);
  return attributes !== undefined && attributes === attributesOf(draft);
}

function readStart(path: string, length: number): Uint8Array {
  using file = Deno.openSync(path);
  return readUpTo(file, length);
}

/** The part that needs new space is written first, so a full disk fails before any old byte goes. */
export function writeInPlace(path: string, data: Uint8Array): void {
  using file = Deno.openSync(path, { write: true });
  const { size, mode } = file.statSync();
  const overlap = Math.min(size, data.length);
  const old = attempt(() => readStart(path, overlap));
  const writeAt = (offset: number, bytes: Uint8Array): void => {
    file.seekSync(offset, Deno.SeekMode.Start);
    writeAllSync(file, bytes);
  };
  try {
    writeAt(overlap, data.subarray(overlap));
    // A network file system reports a full disk only now.
    if (data.length > overlap) file.syncDataSync();
    writeAt(0, data.subarray(0, overlap));
    file.truncateSync(data.length);
  } catch (error) {
    attempt(() => file.truncateSync(size));
    // Overwriting can fail too, in a sparse file or on a file system that copies on write.
    if (old) attempt(() => writeAt(0, old));
    throw error;
  } finally {
    // The kernel clears these bits at a write.
    if (mode! & SET_ID_BITS) attempt(() => Deno.chmodSync(path, mode! & 0o7777));
  }
}
