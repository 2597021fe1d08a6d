import { UserError } from "../lib/base/errors.ts";

export interface Toolchain {
  /** Another Deno than the running one. */
  readonly deno?: string;
  /** Another runtime for `deno compile` than the official one. */
  readonly runtime?: string;
}

/** Runs Deno in `cwd` and returns its stdout. A failure carries what it said. */
export async function runDeno(
  args: string[],
  cwd: string,
  { deno = Deno.execPath(), runtime }: Toolchain = {},
): Promise<string> {
  // Deno would take an inherited DENORT_BIN for any target, and say nothing.
  const { DENORT_BIN: _, ...inherited } = Deno.env.toObject();
  const env = {
    ...inherited,
    ...runtime && { DENORT_BIN: runtime },
    NO_COLOR: "1",
    DENO_NO_UPDATE_CHECK: "1",
  };
  const command = new Deno.Command(deno, { args, cwd, env, clearEnv: true });
  const { success, stdout, stderr } = await command.output();
  const decoder = new TextDecoder();
  if (!success) throw new UserError(`deno ${args[0]} failed:\n${decoder.decode(stderr).trim()}`);
  return decoder.decode(stdout);
}
