/** Reads the paths in a git index of version 2 to 4. Pure, and safe on any input. */
import { ByteBuffer, toText } from "../../base/bytes.ts";
import { attempt } from "../../base/errors.ts";

const HEADER_BYTES = 12;
const STAT_BYTES = 40;
const MODE_OFFSET = 24;
const EXTENDED = 0x4000;
/** An entry's flags give its name's length, up to this. */
const LENGTH_MASK = 0xfff;
const MAX_PATH_BYTES = 4096;
/** Version 4 shares prefixes, so a small file can stand for a huge list. */
const MAX_TOTAL_BYTES = 128 * 1024 * 1024;

export interface GitIndex {
  /** The tracked paths, and the folders above them. */
  readonly paths: ReadonlySet<string>;
  /** For a split index, the name of the file beside it that holds the other entries. */
  readonly sharedFile?: string;
}

/** Returns undefined or throws a RangeError when `index` is malformed for this size of hash. */
function parse(index: Uint8Array, hashBytes: number, staged?: ByteBuffer): GitIndex | undefined {
  const view = new DataView(index.buffer, index.byteOffset, index.length);
  const sharesPrefixes = view.getUint32(4) === 4;
  const paths = new Set<string>();
  const name = new Uint8Array(MAX_PATH_BYTES);
  let [at, length, total] = [HEADER_BYTES, 0, 0];
  for (let left = view.getUint32(8); left > 0; left--) {
    const start = at;
    at += STAT_BYTES + hashBytes + 2;
    const flags = view.getUint16(at - 2);
    if (flags & EXTENDED) at += 2;
    staged?.write(index.subarray(start + MODE_OFFSET, start + MODE_OFFSET + 4));
    staged?.write(index.subarray(start + STAT_BYTES, at));
    let shared = 0;
    if (sharesPrefixes) {
      // How many bytes to drop from the end of the previous name, in git's offset encoding.
      let dropped = view.getUint8(at) & 127;
      while (view.getUint8(at++) & 128) dropped = (dropped + 1) * 128 + (view.getUint8(at) & 127);
      shared = length - dropped;
    }
    const end = index.indexOf(0, at);
    length = shared + end - at;
    if (end < 0 || shared < 0 || Math.min(length, LENGTH_MASK) !== (flags & LENGTH_MASK)) return;
    name.set(index.subarray(at, end), shared);
    at = sharesPrefixes ? end + 1 : start + ((end - start + 8) & ~7);
    staged?.write(name.subarray(0, length));
    let path = toText(name.subarray(0, length));
    total += length;
    while (path && !paths.has(path)) {
      paths.add(path);
      path = path.slice(0, Math.max(path.lastIndexOf("/"), 0));
      total += path.length;
    }
    if (total > MAX_TOTAL_BYTES) return undefined;
  }
  // Extensions follow, each a name and a size, and then the file's own hash.
  let sharedFile: string | undefined;
  for (; at < index.length - hashBytes; at += 8 + view.getUint32(at + 4)) {
    if (toText(index.subarray(at, at + 4)) !== "link") continue;
    sharedFile = `sharedindex.${index.subarray(at + 8, at + 8 + hashBytes).toHex()}`;
  }
  return at === index.length - hashBytes ? { paths, sharedFile } : undefined;
}

/** The file does not say whether its hashes are SHA-1 or SHA-256. */
function withEitherHash<T>(index: Uint8Array, read: (hashBytes: number) => T): T | undefined {
  if (toText(index.subarray(0, 4)) !== "DIRC") return undefined;
  return attempt(() => read(20)) ?? attempt(() => read(32));
}

/** Has no paths when `index` is anything but a whole index. */
export function parseIndex(index: Uint8Array): GitIndex {
  return withEitherHash(index, (hashBytes) => parse(index, hashBytes)) ?? { paths: new Set() };
}

/** What an index stages, without the stat data that `git status` refreshes. */
export function stagedBytes(index: Uint8Array): Uint8Array | undefined {
  return withEitherHash(index, (hashBytes) => {
    const staged = new ByteBuffer();
    return parse(index, hashBytes, staged) && staged.bytes;
  });
}
