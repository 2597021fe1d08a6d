import type { FileNode } from "../../lib/9p/node.ts";
import { customFile } from "../../lib/9p/server/files.ts";
import { parseOrThrow } from "../../lib/base/schemas.ts";
import { terminalSchema } from "../../lib/protocol/streams/messages.ts";
import { ServedStream } from "../../lib/protocol/streams/server.ts";
import type { Session } from "../session/session.ts";

/** Each open carries one terminal in the session's sandbox. */
export function ttyFile(session: Session): FileNode {
  return customFile({
    name: "tty",
    open: () =>
      new ServedStream((args, sink, closed) =>
        session.tools.settle(closed).then(() =>
          session.tools.sandbox.attach(
            parseOrThrow(terminalSchema, args, "the terminal"),
            sink,
            closed,
          )
        )
      ),
  });
}
