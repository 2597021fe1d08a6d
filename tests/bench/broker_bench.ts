/** What `linux/broker` costs real work, with the sandbox's start included. */
import { mustRun } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";
import { ms, race, succeed } from "./figures.ts";

const TARGET = 1.5;
const PACKAGES = ["eslint@8.57.1", "express@4.21.2", "lodash@4.17.21", "typescript@5.6.3"];
const QUIET = [
  "--cache",
  "cache",
  "--no-audit",
  "--no-fund",
  "--no-update-notifier",
  "--loglevel",
  "error",
];

/** Each has its line, and whether the target holds for it. */
const WORK = {
  "npm ci, from its cache": [`npm ci --offline ${QUIET.join(" ")}`, true],
  "go build, with an empty cache": [
    "rm -rf built; GOCACHE=$PWD/built GOFLAGS=-a go build encoding/json",
    true,
  ],
  "copying and removing those packages": ["cp -a node_modules copy; rm -r copy", false],
};

await using world = await createWorld({ form: "packed" });
world.write("package.json", "{}");
await mustRun("npm", ["install", ...QUIET, ...PACKAGES], { cwd: world.workspace });
const files = await succeed(world, ["sh", "-c", "find node_modules -type f | wc -l"]);
console.log(`${files.trim()} files in node_modules`);

for (const [name, [line, hasTarget]] of Object.entries(WORK)) {
  const under = (...prefix) => () => succeed(world, [...prefix, "sh", "-ec", line]);
  const { outside, inside } = await race(5, {
    outside: under(),
    inside: under(...world.command("toolsrv"), "run", "--substrate", "linux/broker", "--"),
  });
  const ratio = inside / outside;
  console.log(`${name}: ${ms(outside)} outside, ${ms(inside)} inside, ${ratio.toFixed(2)} times`);
  if (hasTarget && ratio >= TARGET) Deno.exitCode = 1;
}
