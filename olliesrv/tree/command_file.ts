import type { FileNode } from "../../lib/9p/node.ts";
import { customFile, type LineFile, lineFile } from "../../lib/9p/server/files.ts";
import { toBytes, toText } from "../../lib/base/bytes.ts";

const NEWLINE = 0x0a;
const PEEK_BYTES = 100;

export interface CommandFile extends LineFile {
  /** Sees the start of a line with no end yet. Throws if it cannot be right; true if it is whole. */
  peek(start: string): boolean;
  /** Told why a last line with no end failed, at the close. Throws that error on. */
  refusedAtClose(error: unknown): Promise<never>;
}

/** A line file that does not wait for the close, whose errors shells drop, where it need not. */
export function commandFile(spec: CommandFile): FileNode {
  const lines = lineFile(spec);
  return customFile({
    name: spec.name,
    async open(opening) {
      const file = await lines.open(opening);
      let start = "";
      return {
        ...file,
        commit: () => Promise.try(() => file.commit?.()).catch(spec.refusedAtClose),
        async write(offset, data, signal) {
          const lineStart = data.lastIndexOf(NEWLINE) + 1;
          const added = toText(data.subarray(lineStart, lineStart + PEEK_BYTES));
          start = ((lineStart > 0 ? "" : start) + added).slice(0, PEEK_BYTES);
          await file.write!(offset, data, signal);
          if (!spec.peek(start.trimStart())) return;
          start = "";
          await file.write!(offset, toBytes("\n"), signal);
        },
      };
    },
  });
}
