import type { FileNode } from "../../lib/9p/node.ts";
import { customFile, textFile } from "../../lib/9p/server/files.ts";
import type { Session } from "../session/session.ts";
import { asLines } from "./report_files.ts";

/** A read from the start waits until the open questions differ from those that it last gave. */
export function asksFile(session: Session): FileNode {
  const { questions } = session;
  const current = (): string => asLines(questions.open.map((question) => JSON.stringify(question)));
  return customFile({
    name: "asks",
    async open(opening) {
      let given = "";
      const file = await textFile({
        name: "asks",
        async read(signal) {
          await session.changes.until(() => session.closed || current() !== given, signal);
          questions.markRead();
          return given = current();
        },
      }).open(opening);
      const listening = questions.listen();
      return { ...file, release: () => listening[Symbol.dispose]() };
    },
  }, 0o444);
}
