import { join, resolve } from "node:path";
import { UsageError, UserError } from "../lib/base/errors.ts";
import { defineCommand, noOperands } from "../lib/cli/command.ts";
import { CHECKOUT } from "./bundle.ts";
import { buildDist, FORM_FLAG, formNamed } from "./dist.ts";
import { HOST_TARGET, targetNamed, TARGETS } from "./targets.ts";
import { runTask } from "./task.ts";

function requireOfficialToolchain(): void {
  const named = ["DENORT_BIN", "DENO_COMPILER"].filter((name) => Deno.env.get(name));
  if (named.length > 0) {
    throw new UserError(`a release holds only Deno's own runtime; unset ${named.join(" and ")}`);
  }
}

const build = defineCommand({
  usage: "[FLAGS]",
  description: "Builds olliesrv and toolsrv, each as one file that needs nothing installed.",
  flags: {
    target: { value: "OS-ARCH", help: `what to build for (default: ${HOST_TARGET})` },
    all: { help: "build for Linux and macOS, on x86-64 and arm64" },
    form: FORM_FLAG,
    release: { help: "make files fit to publish: compiled, with Deno's own runtime, or fail" },
    out: { value: "DIR", help: "where the files go (default: dist)" },
  },
  examples: ["deno task build", "deno task build --all --form packed --out /tmp/ollie"],
  async run(flags, operands) {
    noOperands(operands);
    if (flags.all && flags.target !== undefined) {
      throw new UsageError("give --all or --target, not both");
    }
    const form = formNamed(flags.form);
    if (flags.release && form === "packed") throw new UsageError("a release is never packed");
    if (flags.release) requireOfficialToolchain();
    const targets = flags.all ? TARGETS : [targetNamed(flags.target ?? HOST_TARGET)];
    const out = resolve(Deno.env.get("INIT_CWD") ?? ".", flags.out ?? join(CHECKOUT, "dist"));
    await buildDist(
      { olliesrv: targets, toolsrv: targets },
      flags.release ? "compiled" : form,
      out,
    );
    return 0;
  },
});

await runTask("build", build);
