import type { ExecRequest } from "../../lib/protocol/execs.ts";
import type { ProcessSpec } from "../../lib/protocol/streams/process.ts";
import type { Sandbox } from "../../lib/sandbox/contract/sandbox.ts";

/** The process that carries out an `exec`. */
export function processFor({ command }: ExecRequest, { shell }: Sandbox): Promise<ProcessSpec> {
  return Promise.resolve({ argv: [shell, "-c", command], mergeOutput: true });
}
