import { hasTerminal, runOnTerminal } from "../../lib/toolclient/stdio/terminal.ts";
import { UserError } from "../../lib/base/errors.ts";
import { type OutputSink, SandboxLost } from "../../lib/sandbox/contract/sandbox.ts";
import { OutputTail } from "../../lib/sandbox/output_tail.ts";
import type { Streams } from "../../lib/toolclient/sandbox_client.ts";
import { runPiped } from "../../lib/toolclient/stdio/piped.ts";

/** Runs `argv` on this process's terminal or pipes. `failure` is the end of its complaints. */
export async function runCommand(
  streams: Streams,
  argv: readonly string[],
): Promise<{ code: number; failure?: string }> {
  const onTerminal = hasTerminal();
  const tail = new OutputTail();
  const watch: OutputSink = (data, stream) => {
    if (onTerminal || stream === "stderr") tail.add(data);
  };
  try {
    const code = await (onTerminal ? runOnTerminal : runPiped)(streams, argv, watch);
    return { code, failure: tail.complaints(code) };
  } catch (error) {
    if (!(error instanceof SandboxLost)) throw error;
    throw new UserError(`the sandbox was lost before the command ended: ${error.message}`, 125);
  }
}
