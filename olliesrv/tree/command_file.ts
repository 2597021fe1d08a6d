import type { FileNode } from "../../lib/9p/node.ts";
import { customFile, type LineFile, lineFile } from "../../lib/9p/server/files.ts";
import { toBytes, toText } from "../../lib/base/bytes.ts";

const NEWLINE = 0x0a;
const PEEK_BYTES = 100;

export interface CommandFile extends LineFile {
  /** Checks the start of an unterminated line. Throws if it is invalid; true if it is complete. */
  peek(start: string): boolean;
  /** Reports the error of an unterminated last line, which ran at close. Must rethrow it. */
  refusedAtClose(error: unknown): Promise<never>;
}

/**
 * A line file that acts or fails during the write if it can, since shells ignore close errors. If
 * `onLine` returns text, a read of the same open file gives it.
 */
export function commandFile(spec: CommandFile): FileNode {
  return customFile({
    name: spec.name,
    async open(opening) {
      let answers = "";
      const file = await lineFile({
        read: () => answers,
        ...spec,
        async onLine(line, signal) {
          const answer = await spec.onLine(line, signal);
          if (typeof answer === "string") answers += `${answer}\n`;
        },
      }).open(opening);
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
