import * as z from "zod";
import { customFile } from "../../lib/9p/files.ts";
import type { FileNode } from "../../lib/9p/node.ts";
import { checked, OPERATIONS } from "../../lib/toolclient/operations.ts";
import { ServedStream } from "../../lib/toolclient/served_stream.ts";
import { processSchema, terminalSchema } from "../../lib/toolclient/stream_messages.ts";
import type { IdleTimer } from "../records/idle_timer.ts";
import type { Workbenches } from "../records/workbenches.ts";

const openSchema = z.strictObject({
  ...OPERATIONS.describe.args.shape,
  process: processSchema.optional(),
  terminal: terminalSchema.optional(),
});

/** Each open carries one process or terminal, and keeps its sandbox from going idle. */
export function streamFile(benches: Workbenches, idle: IdleTimer): FileNode {
  return customFile({
    name: "stream",
    open: () =>
      new ServedStream((args, sink, closed) => {
        const { key, sandbox, process, terminal } = checked(openSchema, args, "the stream");
        if (!process === !terminal) throw new Error("give either process or terminal");
        const over = new Promise((resolve) => closed.addEventListener("abort", resolve));
        benches.use(key, () => over).then(idle.hold());
        return benches.use(key, async ({ slot }) => {
          const resident = await slot.running(sandbox, closed);
          return process ? resident.exec(process, sink) : resident.attach(terminal!, sink);
        });
      }),
  });
}
