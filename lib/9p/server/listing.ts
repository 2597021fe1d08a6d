import { ByteBuffer } from "../../base/bytes.ts";
import { ignore } from "../../base/errors.ts";
import { encodeEntry } from "../codec.ts";
import { ERRORS, NinepError } from "../errors.ts";
import type { DirectoryNode, Node, OpenFile, Opening } from "../node.ts";
import { TreePosition } from "./place.ts";

/** A rough cost of keeping one child for later reads. */
const BYTES_A_CHILD = 64;

/** An open directory. It is listed at offset 0, and read in whole entries from there on. */
export function openListing(
  place: TreePosition,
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
      // A child that has gone since the listing must not hide the rest.
      const stat = await new TreePosition(children[index]!, place).stat().catch(ignore);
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
