import * as z from "zod";
import { customFile } from "../../lib/9p/server/files.ts";
import type { FileNode } from "../../lib/9p/node.ts";
import { checked, OPERATIONS } from "../../lib/protocol/operations.ts";
import { ServedStream } from "../../lib/protocol/streams/server.ts";
import { processSchema, terminalSchema } from "../../lib/protocol/streams/messages.ts";
import type { IdleTimer } from "../../lib/base/idle_timer.ts";
import type { Workbenches } from "../execs/tool_sessions.ts";
import { portSession } from "./port_process.ts";

const openSchema = z.strictObject({
  ...OPERATIONS.describe.args.shape,
  process: processSchema.optional(),
  terminal: terminalSchema.optional(),
  port: z.int().optional(),
});

/** Each open carries one process, terminal or connection, and keeps its sandbox from going idle. */
export function streamFile(benches: Workbenches, idle: IdleTimer): FileNode {
  return customFile({
    name: "stream",
    open: () =>
      new ServedStream((args, sink, closed) => {
        const { key, sandbox, process, terminal, port } = checked(openSchema, args, "the stream");
        if ([process, terminal, port].filter((given) => given !== undefined).length !== 1) {
          throw new Error("give either process or terminal or port");
        }
        const over = new Promise((resolve) => closed.addEventListener("abort", resolve));
        benches.use(key, () => over).then(idle.hold());
        return benches.use(key, async ({ slot }) => {
          if (port !== undefined) {
            if (!slot.sandbox) throw new Error(`nothing listens on port ${port}: no sandbox is up`);
            return portSession(await slot.sandbox.dial(port), sink);
          }
          const resident = await slot.running(sandbox, closed);
          return process ? resident.exec(process, sink) : resident.attach(terminal!, sink);
        });
      }),
  });
}
