import assert from "node:assert/strict";
import { join } from "node:path";
import { CHECKOUT, copyCheckout } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";

/** Runs `code` in the world, with a cache of its own, and returns what it returns. */
async function evaluate(world, code) {
  const script = world.write(
    join(world.root, "script.js"),
    `import * as cache from "file://${CHECKOUT}/lib/host/self_cache.ts";
     import { copySource } from "file://${CHECKOUT}/lib/host/self_source.ts";
     console.log(JSON.stringify(await (async () => { ${code} })()));`,
  );
  const env = { OLLIE_CACHE_PATH: join(world.root, "cache") };
  const result = await world.runCommand([Deno.execPath(), "run", "-A", script], { env });
  assert.equal(result.code, 0, result.stderr);
  return JSON.parse(result.stdout);
}

Deno.test("pruning removes only the copies that are both old and unheld", async () => {
  await using world = await createWorld();
  const copies = join(world.root, "cache/code");
  await evaluate(
    world,
    `return ["old", "held", "new"].map((n) => cache.privateCopy(n, () => {}));`,
  );
  for (const name of ["old", "held"]) Deno.utimeSync(join(copies, name, "used"), 0, 0);
  using holder = Deno.openSync(join(copies, "held/used"));
  holder.lockSync(false);
  await evaluate(world, "cache.pruneCopies(); return null;");
  assert.deepEqual([...Deno.readDirSync(copies)].map(({ name }) => name).sort(), ["held", "new"]);
});

Deno.test("a copy that fails leaves nothing behind", async () => {
  await using world = await createWorld();
  const outcome = await evaluate(
    world,
    `try { cache.privateCopy("x", () => { throw new Error("full"); }); }
     catch (error) { return [error.message, [...Deno.readDirSync(cache.copiesFolder())]]; }`,
  );
  assert.deepEqual(outcome, ["full", []]);
});

Deno.test("the source's copy follows its content, and leaves out tests", async () => {
  await using world = await createWorld();
  await copyCheckout(world.workspace);
  const [first, sameCode, otherCode] = await evaluate(
    world,
    `const after = (path) => (Deno.writeTextFileSync(path, "// new"), copySource(Deno.cwd()));
     return [await copySource(Deno.cwd()), await after("lib/x_test.ts"),
       await after("lib/base/version.ts")];`,
  );
  assert.equal(sameCode, first);
  assert.notEqual(otherCode, first);
  assert.match(world.read(join(first, "lib/base/version.ts")), /VERSION/);
  assert.equal(world.read(join(otherCode, "lib/x_test.ts")), undefined);
});
