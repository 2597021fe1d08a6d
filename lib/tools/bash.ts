import * as z from "zod";
import { lineText } from "./arguments.ts";
import { runCommand } from "./command.ts";
import { defineTool } from "./define_tool.ts";

const DEFAULT_SECONDS = 600;
const MAX_MS = 86_400_000;

function timeoutMs(timeout: number | undefined, background?: boolean): number | undefined {
  if (!timeout) return background ? undefined : DEFAULT_SECONDS * 1000;
  return Math.min(MAX_MS, Math.ceil(timeout * 1000));
}

export const bashTool = defineTool({
  name: "bash",
  description: "Run a shell command. Each call starts afresh in the same folder, with no input.",
  schema: z.strictObject({
    command: lineText,
    timeout: z.number().min(0).optional().describe(`Seconds; default ${DEFAULT_SECONDS}`),
    background: z.boolean().optional().describe("Return at once, and leave it running as a job"),
  }),
  aliases: { command: ["cmd", "script"], background: ["run_in_background"] },
  run: ({ command, timeout, background }, context) =>
    runCommand({ command, timeoutMs: timeoutMs(timeout, background) }, context, background),
  recover: ({ background }, context) => runCommand(undefined, context, background),
});
