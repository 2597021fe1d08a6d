const STAT_BYTES = 40;
const EXTENDED = 0x4000;
const MAX_PATH_BYTES = 4096;
const MAX_TOTAL_BYTES = 64 * 1024 * 1024;

function parse(index: Uint8Array, hashBytes: number): Set<string> | undefined {
  const view = new DataView(index.buffer, index.byteOffset, index.length);
  const version = view.getUint32(4);
  const decoder = new TextDecoder();
  const paths = new Set<string>();
  const name = new Uint8Array(MAX_PATH_BYTES);
  let [at, length, total] = [12, 0, 0];
  for (let left = view.getUint32(8); left > 0; left--) {
    const start = at;
    at += STAT_BYTES + hashBytes + 2;
    if (at >= index.length) return undefined;
    const flags = view.getUint16(at - 2);
    if (flags & EXTENDED) at += 2;
    let shared = 0;
    if (version === 4) {
      // How many bytes to drop from the end of the previous name, in git's offset encoding.
      let dropped = index[at]! & 127;
      while (index[at++]! & 128) dropped = (dropped + 1) * 128 + (index[at]! & 127);
      shared = length - dropped;
    }
    const end = index.indexOf(0, at);
    length = shared + end - at;
    total += length;
    if (end < 0 || shared < 0 || length !== (flags & 0xfff) || total > MAX_TOTAL_BYTES) {
      return undefined;
    }
    name.set(index.subarray(at, end), shared);
    at = version === 4 ? end + 1 : start + ((end - start + 8) & ~7);
    let path = decoder.decode(name.subarray(0, length));
    for (; path && !paths.has(path); path = path.slice(0, Math.max(path.lastIndexOf("/"), 0))) {
      paths.add(path);
    }
  }
  return paths;
}

/** The paths in a git index of version 2 to 4, and their folders. Empty for any other input. */
export function trackedPaths(index: Uint8Array): Set<string> {
  const isIndex = index.length > 12 && new TextDecoder().decode(index.subarray(0, 4)) === "DIRC";
  return (isIndex ? parse(index, 20) ?? parse(index, 32) : undefined) ?? new Set();
}
