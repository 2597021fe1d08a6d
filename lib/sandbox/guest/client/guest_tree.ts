import { toText } from "../../../base/bytes.ts";
import { type GuestTree, MAX_WHOLE_BYTES } from "../tree_messages.ts";
import type { GuestLink } from "./guest_link.ts";

const BATCH_ITEMS = 500;

/** Yields each item with its answer. Items that the guest left unanswered go in the next batch. */
async function* inBatches<T, Answer>(
  items: readonly T[],
  ask: (batch: T[]) => Promise<Answer[]>,
): AsyncGenerator<[T, Answer]> {
  for (let done = 0; done < items.length;) {
    const batch = items.slice(done, done + BATCH_ITEMS);
    const answers = await ask(batch);
    if (answers.length === 0 || answers.length > batch.length) {
      throw new Error(`the guest gave ${answers.length} answers about ${batch.length} paths`);
    }
    for (const answer of answers) yield [items[done++]!, answer];
  }
}

export function guestTree(link: GuestLink, root: string): GuestTree {
  return {
    list: (all, seed) =>
      inBatches(all, async (batch) => {
        const folders = batch.map(({ path, known }) => ({ path, known }));
        const { body } = await link.request({ op: "list", root, folders, seed });
        const { listingsSchema } = await import("../answers.ts");
        return listingsSchema.parse(JSON.parse(toText(body)));
      }),
    fetch: (all, probe = false) =>
      inBatches(all, async (batch) => {
        const files = batch.map(({ path, offset }) => ({ path, offset }));
        const { value, body } = await link.request({ op: "fetch", root, files, probe });
        let end = 0;
        return value.map((found) => {
          end += found.bytes;
          if (found.bytes > MAX_WHOLE_BYTES || end > body.length) {
            throw new Error("the guest gave a wrong size for a file");
          }
          return { ...found, data: body.subarray(end - found.bytes, end) };
        });
      }),
    async change(change, body) {
      await link.request({ op: "change", root, change }, { body });
    },
  };
}
