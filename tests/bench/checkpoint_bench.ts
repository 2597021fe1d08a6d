/** What checkpoints cost: on a tree of 10,000 files, and for a second session on one of 100,000. */
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { servedWorld } from "../support/served.ts";
import { namesIn } from "../support/shared.ts";
import { mb, median, ms, succeed, timed } from "./figures.ts";

const TURNS = 21;

function report(what, figure, show, target) {
  console.log(`${what}: ${show(figure)}${target ? ` (target: under ${show(target)})` : ""}`);
  if (figure >= target) Deno.exitCode = 1;
}

async function medianOf(times, action) {
  const taken = [];
  for (let index = 0; index < times; index++) taken.push(await timed(() => action(index)));
  return median(taken);
}

await using served = await servedWorld({ form: "packed" });
const { world } = served;
const stored = async () => 1024 * parseInt(await succeed(world, ["du", "-sk", world.data]));

async function makeTree(name, files) {
  for (let file = 0; file < files; file++) {
    const path = `${name}/src/${file % 20}/${file % (files / 20)}/${file}.ts`;
    world.write(path, `export const n = ${file};\n`.repeat(50));
  }
  world.write(`${name}/.gitignore`, "*.log\nnode_modules/\n");
  // Files that changed in the last two seconds are always read again.
  await delay(2500);
}

const run = async (name, command) =>
  assert.equal(await served.at(name).turn(`!${command}`), "idle\n");

/** Milliseconds from making a session until its first command runs, by that command's clock. */
async function untilReady(name, tree) {
  const start = Date.now();
  await served.client.writeFile("s/new", `cwd=${world.workspace}/${tree} name=${name}\n`);
  await run(name, "date +%s%3N");
  return Number(await served.at(name).read("reply")) - start;
}

await makeTree("small", 10_000);
report("10,000 files: the first session is ready in", await untilReady("small", "small"), ms);
report("a turn that changes nothing", await medianOf(TURNS, () => run("small", "true")), ms, 100);
const edit = (turn) => run("small", `echo ${turn} > src/0/0/0.ts`);
report("a turn that edits one file", await medianOf(TURNS, edit), ms);

await makeTree("large", 100_000);
report("100,000 files: the first session is ready in", await untilReady("first", "large"), ms);
const before = await stored();
report("the data folder", before, mb);
const later = [];
for (let each = 0; each < 5; each++) later.push(await untilReady(`later${each}`, "large"));
report("a later session is ready in", median(later), ms, 1000);
report("and adds", (await stored() - before) / later.length, mb, 1e6);

/** The neighbour's turns, for as long as `goesOn` says. */
async function neighbour(goesOn) {
  const taken = [];
  while (goesOn(taken.length)) taken.push(await timed(() => run("small", "true")));
  return taken;
}
const quiet = await neighbour((turns) => turns < 50);
const ended = world.olliesrv(["rm", "first", ...later.map((_, each) => `later${each}`)]);
const beside = await neighbour(() => namesIn(`${world.data}/workspaces`).length > 1);
assert.equal((await ended).code, 0);
report("a neighbour's turn, alone", median(quiet), ms);
report("its slowest", Math.max(...quiet), ms);
report("while those sessions end and are freed", median(beside), ms, 1.5 * median(quiet));
report("its slowest", Math.max(...beside), ms);
