import { ByteBuffer, toText } from "../../../lib/base/bytes.ts";
import { hashOf } from "../store/disk.ts";
import { parentOf } from "../store/tree.ts";

const STAT_BYTES = 40;
const MODE_OFFSET = 24;
const EXTENDED = 0x4000;
const MAX_PATH_BYTES = 4096;

/** `staged` is the entry's object id and flags. `name` is valid only during the call. */
type Visit = (name: Uint8Array, mode: Uint8Array, staged: Uint8Array) => void;

/** Visits the entries of an index of version 2 to 4. False for any other bytes. */
function parse(index: Uint8Array, hashBytes: number, visit: Visit): boolean {
  if (index.length < 12 || toText(index.subarray(0, 4)) !== "DIRC") return false;
  const view = new DataView(index.buffer, index.byteOffset, index.length);
  const version = view.getUint32(4);
  const name = new Uint8Array(MAX_PATH_BYTES);
  let [at, length] = [12, 0];
  for (let left = view.getUint32(8); left > 0; left--) {
    const start = at;
    at += STAT_BYTES + hashBytes + 2;
    if (at >= index.length) return false;
    const flags = view.getUint16(at - 2);
    if (flags & EXTENDED) at += 2;
    const staged = index.subarray(start + STAT_BYTES, at);
    let shared = 0;
    if (version === 4) {
      // How much of the end of the name before to drop, in git's offset encoding.
      let dropped = index[at]! & 127;
      while (index[at++]! & 128) dropped = (dropped + 1) * 128 + (index[at]! & 127);
      shared = length - dropped;
    }
    const end = index.indexOf(0, at);
    length = shared + end - at;
    if (end < 0 || shared < 0 || length !== (flags & 0xfff)) return false;
    name.set(index.subarray(at, end), shared);
    at = version === 4 ? end + 1 : start + ((end - start + 8) & ~7);
    visit(
      name.subarray(0, length),
      index.subarray(start + MODE_OFFSET, start + MODE_OFFSET + 4),
      staged,
    );
  }
  return true;
}

/** The paths in a git index, and their folders. */
export function trackedPaths(index: Uint8Array): Set<string> {
  for (const hashBytes of [20, 32]) {
    const paths = new Set<string>();
    const add: Visit = (name) => {
      for (let path = toText(name); path && !paths.has(path); path = parentOf(path)) {
        paths.add(path);
      }
    };
    if (parse(index, hashBytes, add)) return paths;
  }
  return new Set();
}

/** A digest of what an index stages, without its stat data. Undefined if it cannot be parsed. */
export function stagedDigest(index: Uint8Array): string | undefined {
  for (const hashBytes of [20, 32]) {
    const parts = new ByteBuffer();
    if (parse(index, hashBytes, (...fields) => fields.forEach((field) => parts.write(field)))) {
      return hashOf(parts.bytes);
    }
  }
}
