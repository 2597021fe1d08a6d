import { join } from "node:path";
import { defineCommand, noOperands } from "../lib/cli/command.ts";
import { CHECKOUT } from "./bundle.ts";
import { buildDist, FORM_FLAG, formNamed } from "./dist.ts";
import { HOST_TARGET, targetNamed, TARGETS } from "./targets.ts";
import { runTask } from "./task.ts";

const install = defineCommand({
  usage: "[FLAGS]",
  description: "Builds olliesrv and toolsrv from this checkout, and installs them.",
  flags: {
    prefix: { value: "DIR", help: "install into DIR/bin (default: ~/.local)" },
    "no-remote": { help: "leave out the Linux toolsrv files, which are sent to SSH hosts" },
    form: FORM_FLAG,
  },
  examples: ["deno task install", "deno task install --prefix /opt/ollie --no-remote"],
  async run(flags, operands) {
    noOperands(operands);
    const form = formNamed(flags.form);
    const host = targetNamed(HOST_TARGET);
    const remote = flags["no-remote"]
      ? []
      : TARGETS.filter(({ name }) => name.startsWith("linux-"));
    // Not dist/, whose other files may come from an older build.
    const out = await Deno.makeTempDir({ prefix: "ollie-install-" });
    try {
      await buildDist({ olliesrv: [host], toolsrv: [...new Set([host, ...remote])] }, form, out);
      const script = new Deno.Command("/bin/sh", {
        args: [
          join(CHECKOUT, "deploy/install.sh"),
          ...flags.prefix === undefined ? [] : [`--prefix=${flags.prefix}`],
          ...flags["no-remote"] ? ["--no-remote"] : [],
          // Under Rosetta, the script would pick another target than this Deno's.
          `--target=${host.name}`,
          out,
        ],
        cwd: Deno.env.get("INIT_CWD"),
      });
      return (await script.spawn().status).code;
    } finally {
      await Deno.remove(out, { recursive: true });
    }
  },
});

await runTask("install", install);
