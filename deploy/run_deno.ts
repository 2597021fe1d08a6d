import { UserError } from "../lib/host/errors.ts";

/** Runs Deno in `cwd` and returns its stdout. A failure carries what it said. */
export async function runDeno(
  args: string[],
  cwd: string,
  deno = Deno.execPath(),
): Promise<string> {
  const env = { NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1" };
  const { success, stdout, stderr } = await new Deno.Command(deno, { args, cwd, env }).output();
  const decoder = new TextDecoder();
  if (!success) throw new UserError(`deno ${args[0]} failed:\n${decoder.decode(stderr).trim()}`);
  return decoder.decode(stdout);
}
