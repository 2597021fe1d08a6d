import { join, resolve } from "node:path";
import { attempt, messageOf, UserError } from "../lib/base/errors.ts";
import { type Build, HEAP_FLAG, STANDALONE_FLAGS } from "../lib/host/self.ts";
import { type Bundle, withMain } from "./bundle.ts";
import { executableTarget } from "./executable_target.ts";
import { runDeno, type Toolchain } from "./run_deno.ts";
import type { Target } from "./targets.ts";

export interface Job {
  readonly program: Build["program"];
  readonly bundle: Bundle;
  readonly target: Target;
  /** A folder for intermediate files. */
  readonly work: string;
  readonly output: string;
}

/** True if `deno compile` could not get its runtime (denort). Packing does not need that. */
export function lacksRuntime(error: unknown): boolean {
  return /denort-[\w-]+\.zip/.test(messageOf(error));
}

/** Uses DENORT_BIN and DENO_COMPILER only for the target that DENORT_BIN was built for. */
function toolchainFor(target: Target): Toolchain {
  const deno = Deno.env.get("DENO_COMPILER") || undefined;
  const named = Deno.env.get("DENORT_BIN");
  if (!named) return { deno };
  const runtime = resolve(Deno.env.get("INIT_CWD") ?? ".", named);
  const runtimeTarget = attempt(() => executableTarget(runtime));
  if (!runtimeTarget) {
    throw new UserError(
      `DENORT_BIN names ${runtime}, which is no runtime for any target; unset it`,
    );
  }
  return runtimeTarget === target.name ? { deno, runtime } : {};
}

export async function compile({ program, bundle, target, work, output }: Job): Promise<void> {
  const toolchain = toolchainFor(target);
  const runtime = `${target.triple} ${await runDeno(["--version"], work, toolchain)}`;
  const folder = await Deno.makeTempDir({ dir: work });
  for (const [name, text] of withMain(bundle, { form: "compiled", program }, runtime).files) {
    await Deno.writeTextFile(join(folder, name), text);
  }
  // With a code cache, the program would load it from TMPDIR, which a sandbox may write.
  const flags = ["-A", "--no-check", "--no-code-cache", HEAP_FLAG, ...STANDALONE_FLAGS];
  await runDeno(
    ["compile", ...flags, "--target", target.triple, "--output", output, "main.js"],
    folder,
    toolchain,
  );
}
