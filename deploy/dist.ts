import { createHash } from "node:crypto";
import { join } from "node:path";
import { UsageError } from "../lib/base/errors.ts";
import { print, warn } from "../lib/cli/output.ts";
import type { Build } from "../lib/host/self.ts";
import { bundleProgram } from "./bundle.ts";
import { compile, type Job, lacksRuntime } from "./compile.ts";
import { pack } from "./pack.ts";
import { HOST_TARGET, type Target, TARGETS } from "./targets.ts";

const PROGRAMS = ["olliesrv", "toolsrv"] as const;

type Form = Build["form"];

export const FORM_FLAG = {
  value: "FORM",
  help: "compiled or packed (default: compiled when that is possible)",
} as const;

export function formNamed(name: string | undefined): Form | undefined {
  if (name === undefined || name === "compiled" || name === "packed") return name;
  throw new UsageError(`--form is compiled or packed, not ${name}`);
}

/** Builds `job` in `form`. With no form, compiles if possible and otherwise packs. */
async function make(job: Job, form: Form | undefined): Promise<Form> {
  if (form !== "packed") {
    try {
      await compile(job);
      return "compiled";
    } catch (error) {
      if (form === "compiled" || !lacksRuntime(error)) throw error;
      warn(
        `The runtime of deno compile for ${job.target.name} is neither cached nor downloadable; ` +
          "packing instead.",
      );
    }
  }
  await pack(job);
  return "packed";
}

/** Writes SHA256SUMS, including the files that earlier builds left for other targets. */
function writeChecksums(out: string): void {
  const names = PROGRAMS.flatMap((program) => TARGETS.map(({ name }) => `${program}-${name}`));
  const present = new Set([...Deno.readDirSync(out)].map(({ name }) => name));
  const lines = names.filter((name) => present.has(name)).sort().map((name) =>
    `${createHash("sha256").update(Deno.readFileSync(join(out, name))).digest("hex")}  ${name}\n`
  );
  Deno.writeTextFileSync(join(out, "SHA256SUMS"), lines.join(""));
}

/** Builds each program for its targets into `out`, with SHA256SUMS. */
export async function buildDist(
  targets: Record<Build["program"], readonly Target[]>,
  form: Form | undefined,
  out: string,
): Promise<void> {
  await Deno.mkdir(out, { recursive: true });
  // Inside `out`, so that results are renamed into place and a running program is not overwritten.
  const work = await Deno.makeTempDir({ dir: out, prefix: ".build-" });
  // Remembers each target's form, so that a failed runtime download is not tried again.
  const forms = new Map<Target, Form>();
  try {
    for (const program of PROGRAMS) {
      const output = join(work, program);
      const bundle = await bundleProgram(program, work);
      for (const target of targets[program]) {
        const made = await make(
          { program, bundle, target, work, output },
          form ?? forms.get(target),
        );
        forms.set(target, made);
        const file = join(out, `${program}-${target.name}`);
        await Deno.rename(output, file);
        if (target.name === HOST_TARGET) {
          await Deno.link(file, output);
          await Deno.rename(output, join(out, program));
        }
        print(`${made} ${file} (${Math.round(Deno.statSync(file).size / 2 ** 20)} MiB)`);
      }
    }
    writeChecksums(out);
  } finally {
    await Deno.remove(work, { recursive: true });
  }
}
