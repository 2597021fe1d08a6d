/**
 * `deno task test:parity [--substrate LABEL]... [SUITE...]` runs each suite outside and inside, with
 * the user's own home and no policy, and prints every test whose result differs.
 */
import { join } from "node:path";
import { parseArgs } from "node:util";
import { attempt } from "../../lib/base/errors.ts";
import { removeTree } from "../../lib/host/files/remove_tree.ts";
import { findProgram } from "../support/need.ts";
import { IMAGE, startPodman } from "../support/podman.ts";
import { mustRun, namesIn } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";
import { SUITES, WITHHELD } from "./suites.ts";

const { values, positionals } = parseArgs({
  args: Deno.args,
  options: {
    substrate: {
      type: "string",
      multiple: true,
      default: ["linux/namespaces", "linux/broker", "oci/runc"],
    },
  },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !SUITES[name]);
if (unknown) throw new Error(`there is no suite ${unknown}; choose from: ${Object.keys(SUITES)}`);

await using world = await createWorld({ form: "packed" });
await using _podman = values.substrate.some((label) => label.startsWith("oci/"))
  ? await startPodman(world)
  : undefined;
const own = Object.entries(world.env).filter(([name]) =>
  /^(OLLIE_|NAMESPACE|XDG_RUNTIME)/.test(name)
);

/** The tests' image is nearly empty, so it is given this host's programs, folder by folder. */
function containerPolicy() {
  const inside = (folder) => namesIn(folder).map((name) => join(folder, name));
  const home = Deno.env.get("HOME");
  const read = [
    ...inside("/usr").filter((path) => path !== "/usr/lib"),
    ...inside("/usr/lib"),
    ...["alternatives", "maven", "ssl", "passwd", "group", "services", "ld.so.cache"].map((name) =>
      `/etc/${name}`
    ),
    ...inside("/etc").filter((path) => /java|python/.test(path)),
    ...[".cargo/bin", ".rustup", ".pyenv"].map((name) => join(home, name)),
  ].filter((path) => attempt(() => Deno.realPathSync(path)) === path);
  return world.write(
    "container.json",
    JSON.stringify({ image: IMAGE, read, env: { set: { PATH: Deno.env.get("PATH") } } }),
  );
}

/** A sandbox passes on no descriptor but the first three, and neither must the control. */
const CLOSE_STRAYS = 'for ((fd = 3; fd < 255; fd++)); do eval "exec $fd>&-"; done; ';

async function resultsOf(suite, cwd, prefix = []) {
  const [program, ...args] = [...prefix, "bash", "-c", CLOSE_STRAYS + suite.run];
  const { stdout, stderr } = await new Deno.Command(program, {
    args,
    cwd,
    stdin: "null",
    env: Object.fromEntries(own),
  }).output();
  const results = new Map(suite.results(new TextDecoder().decode(stdout)));
  if (results.size === 0) throw new Error(`no test ran:\n${new TextDecoder().decode(stderr)}`);
  return results;
}

for (const name of positionals.length > 0 ? positionals : Object.keys(SUITES)) {
  const suite = SUITES[name];
  const missing = suite.programs.filter((program) => !findProgram(program));
  if (missing.length > 0) throw new Error(`the suite ${name} needs ${missing.join(", ")} on PATH`);
  const cwd = join(world.workspace, name);
  Deno.mkdirSync(cwd);
  await mustRun("bash", ["-ec", suite.prepare], { cwd });
  const outside = await resultsOf(suite, cwd);
  for (const label of values.substrate) {
    const policy = label.startsWith("oci/") ? ["--policy", containerPolicy()] : [];
    const inside = await resultsOf(suite, cwd, [
      ...world.command("toolsrv"),
      "run",
      "--substrate",
      label,
      ...policy,
      "--",
    ]);
    const differing = [...new Set([...outside.keys(), ...inside.keys()])].filter((test) =>
      outside.get(test) !== inside.get(test)
    );
    const passed = [...outside.values()].filter((outcome) => /^(pass|ok)/i.test(outcome)).length;
    console.log(
      `${name} on ${label}: ${outside.size} tests, ${passed} pass outside, ${differing.length} differ`,
    );
    for (const test of differing) {
      const [, why] = WITHHELD.find(([pattern]) => pattern.test(test)) ?? [];
      console.log(
        `  ${test}: ${outside.get(test)} outside, ${inside.get(test)} inside${
          why ? ` (needs ${why})` : ""
        }`,
      );
      if (!why) Deno.exitCode = 1;
    }
  }
  await removeTree(cwd);
}
