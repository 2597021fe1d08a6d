import { ByteBuffer } from "../../base/bytes.ts";
import { ignore } from "../../base/errors.ts";
import { encodeEntry } from "../codec.ts";
import { ERRORS, NinepError } from "../errors.ts";
import type { DirectoryNode, Node, OpenFile, Opening } from "../node.ts";
import { TreePosition } from "./tree_position.ts";

/** The approximate memory cost of one child kept for later reads. */
const BYTES_A_CHILD = 64;

/** Opens a directory. A read at offset 0 lists it anew, and each read returns whole entries. */
export function openListing(
  position: TreePosition,
  directory: DirectoryNode,
  opening: Opening,
): OpenFile {
  let children: Node[] = [];
  let next = 0;
  let nextOffset = 0;
  let previous: Promise<unknown> = Promise.resolve();

  async function read(offset: number, count: number): Promise<Uint8Array> {
    if (offset === 0) {
      const listed = [...await directory.list()];
      opening.hold(listed.length * BYTES_A_CHILD);
      [children, next, nextOffset] = [listed, 0, 0];
    }
    if (offset !== nextOffset) throw new NinepError(ERRORS.invalid);
    const entries = new ByteBuffer();
    let index = next;
    for (; index < children.length; index++) {
      // Skip a child that was removed since the listing, so that the rest are still returned.
      const stat = await new TreePosition(children[index]!, position).stat().catch(ignore);
      if (!stat) continue;
      const entry = encodeEntry(stat);
      if (entries.length + entry.length > count) break;
      entries.write(entry);
    }
    next = index;
    nextOffset += entries.length;
    return entries.bytes;
  }

  return {
    read(offset, count) {
      const result = previous.then(() => read(offset, count));
      previous = result.catch(ignore);
      return result;
    },
  };
}
