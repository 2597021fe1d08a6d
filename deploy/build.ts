import { createHash } from "node:crypto";
import { join, resolve } from "node:path";
import { defineCommand } from "../lib/cli/command.ts";
import { print, warn } from "../lib/cli/output.ts";
import { runProgram } from "../lib/cli/program.ts";
import { UsageError } from "../lib/host/errors.ts";
import type { Build } from "../lib/host/self.ts";
import { bundleProgram, CHECKOUT } from "./bundle.ts";
import { compile, type Job, lacksRuntime } from "./compile.ts";
import { pack } from "./pack.ts";
import { HOST_TARGET, targetNamed, TARGETS } from "./targets.ts";

const PROGRAMS = ["olliesrv", "toolsrv"] as const;

/** Makes the file in `form` or, given none, in the best form that is possible here. */
async function make(job: Job, form: Build["form"] | undefined): Promise<Build["form"]> {
  if (form !== "packed") {
    try {
      await compile(job);
      return "compiled";
    } catch (error) {
      if (form === "compiled" || !lacksRuntime(error)) throw error;
      warn("The runtime of deno compile is neither cached nor downloadable; packing instead.");
    }
  }
  await pack(job);
  return "packed";
}

/** Covers the files of earlier builds for other targets too. */
function writeChecksums(out: string): void {
  const names = PROGRAMS.flatMap((program) => TARGETS.map(({ name }) => `${program}-${name}`));
  const present = new Set([...Deno.readDirSync(out)].map(({ name }) => name));
  const lines = names.filter((name) => present.has(name)).sort().map((name) =>
    `${createHash("sha256").update(Deno.readFileSync(join(out, name))).digest("hex")}  ${name}\n`
  );
  Deno.writeTextFileSync(join(out, "SHA256SUMS"), lines.join(""));
}

const build = defineCommand({
  usage: "[FLAGS]",
  description: "Builds olliesrv and toolsrv, each as one file that needs nothing installed.",
  flags: {
    target: { value: "OS-ARCH", help: `what to build for (default: ${HOST_TARGET})` },
    form: { value: "FORM", help: "compiled or packed (default: compiled when that is possible)" },
    out: { value: "DIR", help: "where the files go (default: dist)" },
  },
  examples: ["deno task build", "deno task build --form packed --out /tmp/ollie"],
  async run(flags, operands) {
    if (operands.length > 0) throw new UsageError(`unexpected argument ${operands[0]}`);
    if (flags.form !== undefined && flags.form !== "compiled" && flags.form !== "packed") {
      throw new UsageError(`--form is compiled or packed, not ${flags.form}`);
    }
    let form: Build["form"] | undefined = flags.form;
    const target = targetNamed(flags.target ?? HOST_TARGET);
    const out = resolve(Deno.env.get("INIT_CWD") ?? ".", flags.out ?? join(CHECKOUT, "dist"));
    await Deno.mkdir(out, { recursive: true });
    // Beside the results, so that each arrives by a rename and a running one is left alone.
    const work = await Deno.makeTempDir({ dir: out, prefix: ".build-" });
    try {
      for (const program of PROGRAMS) {
        const output = join(work, program);
        const bundle = await bundleProgram(program, work);
        form = await make({ program, bundle, target, work, output }, form);
        const file = join(out, `${program}-${target.name}`);
        await Deno.rename(output, file);
        if (target.name === HOST_TARGET) {
          await Deno.link(file, output);
          await Deno.rename(output, join(out, program));
        }
        print(`${form} ${file} (${Math.round(Deno.statSync(file).size / 2 ** 20)} MiB)`);
      }
      writeChecksums(out);
    } finally {
      await Deno.remove(work, { recursive: true });
    }
    return 0;
  },
});

Deno.exit(
  await runProgram({
    name: "deno task",
    description: build.description,
    commands: { build: { summary: "", load: () => Promise.resolve({ default: build }) } },
    examples: build.examples,
  }, ["build", ...Deno.args]),
);
