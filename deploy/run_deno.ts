import { UserError } from "../lib/base/errors.ts";

export interface Toolchain {
  /** A Deno executable to use instead of the running one. */
  readonly deno?: string;
  /** A runtime for `deno compile` to use instead of the official one. */
  readonly runtime?: string;
}

/** Runs Deno in `cwd` and returns its stdout. On failure, throws with its stderr. */
export async function runDeno(
  args: string[],
  cwd: string,
  { deno = Deno.execPath(), runtime }: Toolchain = {},
): Promise<string> {
  // Deno would silently use an inherited DENORT_BIN for every target.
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
