import { Turns } from "../../../base/mutex.ts";
import { FileError, type GuestFiles, MAX_FILE_BYTES, type WriteOptions } from "../../contract/sandbox.ts";
import type { GuestLink } from "./guest_link.ts";
import { guestTree } from "./guest_tree.ts";

async function sha256(data: Uint8Array): Promise<string> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", data as BufferSource)).toHex();
}

export function guestFiles(link: GuestLink): GuestFiles {
  const read: GuestFiles["read"] = async (path, offset, length, signal) => {
    const { value, body } = await link.request({ op: "read", path, offset, length }, { signal });
    return { data: body.subarray(0, length), size: value.size };
  };

  async function write(
    path: string,
    data: Uint8Array,
    { ifSha256 }: WriteOptions,
  ): Promise<{ created: boolean }> {
    if (data.length > MAX_FILE_BYTES) throw new FileError("EFBIG", "Over the limit of 16 MiB");
    if (ifSha256 !== undefined) {
      const present = await read(path, 0, MAX_FILE_BYTES);
      if (present.size > MAX_FILE_BYTES || await sha256(present.data) !== ifSha256) {
        throw new FileError("ECHANGED", "The file changed after it was read");
      }
    }
    return (await link.request({ op: "write", path }, { body: data })).value;
  }

  // One at a time, so that no write comes between another's check and its own.
  const writes = new Turns();
  return {
    read,
    tree: guestTree(link),
    write: (path, data, options) => writes.take(() => write(path, data, options)),
  };
}
