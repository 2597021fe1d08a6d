/** What `linux/broker` costs real work in a running sandbox. */
import { mustRun } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";
import { median, ms, race, succeed } from "./figures.ts";

const TARGET = 1.5;
const PACKAGES = ["eslint@8.57.1", "express@4.21.2", "lodash@4.17.21", "typescript@5.6.3"];
const QUIET = "--cache cache --no-audit --no-fund --no-update-notifier";

const INSTALL = `npm ci --offline ${QUIET}`;

/** Each has its line, what comes before it untimed, and whether the target holds for it. */
const WORK = {
  "npm ci from its cache": [INSTALL, "rm -rf node_modules", true],
  "go build with an empty cache": [
    "GOCACHE=$PWD/built GOFLAGS=-a go build encoding/json",
    "rm -rf built",
    true,
  ],
  "npm ci that first removes the last install": [INSTALL, ":", false],
  "copying and removing those packages": ["cp -a node_modules copy; rm -r copy", ":", false],
};

await using world = await createWorld({ form: "packed" });
world.write("package.json", "{}");
// With addresses in the lock file, `npm ci` needs no index.
const install = `install --omit-lockfile-registry-resolved=false ${QUIET}`.split(" ");
await mustRun("npm", [...install, ...PACKAGES], { cwd: world.workspace });
const files = await succeed(world, ["sh", "-c", "find node_modules -type f | wc -l"]);
console.log(`${files.trim()} files in node_modules`);

const run = [...world.command("toolsrv"), "run", "--substrate", "linux/broker", "--"];
const { start } = await race(5, { start: () => succeed(world, [...run, "true"]) });
console.log(`a sandbox's start and end: ${ms(start)}`);

for (const [name, [line, before, hasTarget]] of Object.entries(WORK)) {
  const times = { outside: [], inside: [] };
  const script = `${before}; start=$(date +%s%N); (${line}) >&2; echo $(($(date +%s%N) - start))`;
  const under = (where, ...prefix) => async () =>
    times[where].push(await succeed(world, [...prefix, "sh", "-ec", script]) / 1e6);
  await race(5, { outside: under("outside"), inside: under("inside", ...run) });
  const [outside, inside] = [median(times.outside.slice(1)), median(times.inside.slice(1))];
  const ratio = inside / outside;
  console.log(`${name}: ${ms(outside)} outside, ${ms(inside)} inside, ${ratio.toFixed(2)} times`);
  if (hasTarget && ratio >= TARGET) Deno.exitCode = 1;
}
