import { sha256 } from "../../../base/bytes.ts";
import { Mutex } from "../../../base/mutex.ts";
import { FileError } from "../../../protocol/errors.ts";
import { MAX_FILE_BYTES, type WriteOptions } from "../../../protocol/files.ts";
import type { GuestFiles } from "../files.ts";
import type { GuestLink } from "./guest_link.ts";
import { guestTree } from "./guest_tree.ts";

export function guestFiles(link: GuestLink): GuestFiles {
  const read: GuestFiles["read"] = async (path, offset, length, signal) => {
    const { value, body } = await link.request({ op: "read", path, offset, length }, { signal });
    return { data: body.subarray(0, length), ...value };
  };

  async function write(
    path: string,
    data: Uint8Array,
    { ifSha256 }: WriteOptions,
  ): ReturnType<GuestFiles["write"]> {
    if (data.length > MAX_FILE_BYTES) throw new FileError("EFBIG", "Over the limit of 16 MiB");
    if (ifSha256 !== undefined) {
      const present = await read(path, 0, MAX_FILE_BYTES);
      if (present.size > MAX_FILE_BYTES || await sha256(present.data) !== ifSha256) {
        throw new FileError("ECHANGED", "The file changed after it was read");
      }
    }
    return (await link.request({ op: "write", path }, { body: data })).value;
  }

  // Writes are serialised, so that none comes between another's `ifSha256` check and its write.
  const writes = new Mutex();
  return {
    read,
    separate: async (paths) => (await link.request({ op: "separate", paths })).value,
    tree: (root) => guestTree(link, root),
    write: (path, data, options) => writes.run(() => write(path, data, options)),
  };
}
