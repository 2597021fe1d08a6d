import { join } from "node:path";
import { messageOf } from "../lib/host/errors.ts";
import { type Build, STANDALONE_FLAGS } from "../lib/host/self.ts";
import { type Bundle, withMain } from "./bundle.ts";
import { runDeno } from "./run_deno.ts";
import type { Target } from "./targets.ts";

export interface Job {
  readonly program: Build["program"];
  readonly bundle: Bundle;
  readonly target: Target;
  /** A folder for intermediate files. */
  readonly work: string;
  readonly output: string;
}

/** Whether `deno compile` failed for want of its runtime, which packing does not need. */
export function lacksRuntime(error: unknown): boolean {
  return !Deno.env.get("DENORT_BIN") && /denort-[\w-]+\.zip/.test(messageOf(error));
}

export async function compile({ program, bundle, target, work, output }: Job): Promise<void> {
  const compiler = Deno.env.get("DENO_COMPILER") || Deno.execPath();
  const runtime = `${target.triple} ${await runDeno(["--version"], work, compiler)}`;
  const folder = await Deno.makeTempDir({ dir: work });
  for (const [name, text] of withMain(bundle, { form: "compiled", program }, runtime).files) {
    await Deno.writeTextFile(join(folder, name), text);
  }
  // With a code cache, the program would load it from TMPDIR, which a sandbox may write.
  const flags = ["-A", "--no-check", "--no-code-cache", ...STANDALONE_FLAGS];
  await runDeno(
    ["compile", ...flags, "--target", target.triple, "--output", output, "main.js"],
    folder,
    compiler,
  );
}
