/** What a turn's two checkpoints cost on a tree of 10,000 files. */
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { startToolsrv } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";

const TARGET_MS = 100;
const [FILES, TURNS] = [10_000, 21];

await using world = await createWorld({ form: "packed" });
for (let file = 0; file < FILES; file++) {
  world.write(
    `src/${file % 20}/${file % 500}/${file}.ts`,
    `export const n = ${file};\n`.repeat(50),
  );
}
world.write(".gitignore", "*.log\nnode_modules/\n");
// Files that changed in the last two seconds are always read again.
await delay(2500);
await using toolsrv = await startToolsrv(world);
const workspace = toolsrv.sandbox("bench");
await workspace.describe();

async function median(what, times, action) {
  const taken = [];
  for (let index = 0; index < times; index++) {
    const start = performance.now();
    await action(index);
    taken.push(performance.now() - start);
  }
  const middle = taken.sort((a, b) => a - b)[times >> 1];
  console.log(`${what}: ${middle.toFixed(1)} ms`);
  return middle;
}
const take = async () => (await workspace.checkpoint()).id;

await median("the first checkpoint", 1, take);
const unchanged = await median(
  `a turn that changes nothing (target: under ${TARGET_MS} ms)`,
  TURNS,
  async () => assert.equal(await take(), await take()),
);
await median("a turn that edits one file", TURNS, async (turn) => {
  const before = await take();
  world.write("src/0/0/0.ts", `${turn}\n`);
  assert.notEqual(await take(), before);
});
if (unchanged >= TARGET_MS) Deno.exitCode = 1;
