import { type SelfCommand, selfCommand } from "../../lib/host/self.ts";
import type { ExecRequest } from "../../lib/protocol/execs.ts";
import type { ProcessSpec } from "../../lib/protocol/streams/process.ts";
import type { Sandbox } from "../../lib/sandbox/contract/sandbox.ts";

/** Shared, so that searches that start together fill Deno's code cache once. */
let searchProgram: Promise<SelfCommand> | undefined;

/** The process that carries out an `exec`. */
export async function processFor(
  { command, search }: ExecRequest,
  { shell, spec }: Sandbox,
): Promise<ProcessSpec> {
  if (!search) return { argv: [shell, "-c", command], mergeOutput: true };
  const { path, args, env } = await (searchProgram ??= selfCommand("search"));
  return {
    argv: [path, ...args, spec.workspace, command],
    // Deno starts outside the workspace and preloads nothing, so no project's settings affect it.
    cwd: "/",
    env: { ...env, NODE_OPTIONS: "" },
    mergeOutput: true,
  };
}
