import assert from "node:assert/strict";
import { testWith } from "../support/need.ts";
import { builtFiles } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";

const NEEDS = [Deno.build.os !== "linux" && "needs Linux's tiers"];
const [NAMESPACES, LANDLOCK] = ["linux/namespaces", "linux/landlock"];
const ARTIFACT = "toolsrv-linux-aarch64";

const flags = (tier, script) => ["run", "--substrate", tier, "--", "sh", "-c", script];

testWith(NEEDS, "OLLIE_ARTIFACTS in the workspace", async (t) => {
  await using world = await createWorld();
  const run = (folder, tier, script) =>
    world.toolsrv(flags(tier, script), { env: { OLLIE_ARTIFACTS: folder } });

  await t.step("is protected, with the files that it lacks", async () => {
    const file = world.write(`out/${ARTIFACT}`, "real");
    const script = `touch out/toolsrv-darwin-x86_64; mv out away; echo x > out/${ARTIFACT}`;
    const { stderr } = await run("out", NAMESPACES, script);
    assert.equal(world.read(file), "real");
    assert.equal(world.read("out/toolsrv-darwin-x86_64"), undefined);
    assert.match(stderr, /Ollie later runs it outside/);
    assert.doesNotMatch(stderr, /tools can change|could not protect/);
  });

  await t.step("leaves the rest writable when it is the workspace itself", async () => {
    const file = world.write(ARTIFACT, "real");
    const script = `echo x > ${ARTIFACT}; echo x > other; echo x > toolsrv-darwin-x86_64`;
    const { stderr } = await run(".", NAMESPACES, script);
    assert.deepEqual([world.read(file), world.read("other")], ["real", "x\n"]);
    assert.match(stderr, /first: \S+toolsrv-darwin-x86_64 \(new\)$/m);
  });

  await t.step("is said to be open on Landlock, and a change is reported", async () => {
    const { stderr } = await run("out", LANDLOCK, `echo x > out/${ARTIFACT}`);
    assert.match(stderr, /tools can change \S+\/out\b/);
    assert.match(stderr, /aarch64 \(changed\)/);
  });

  await t.step("is not opened by a writable drive", async () => {
    const env = { OLLIE_ARTIFACTS: "out", OLLIE_DRIVE_ROOTS: world.workspace };
    const words = ["run", "--drive", "out:/data:rw", "--", "sh", "-c", `: > /data/${ARTIFACT}`];
    const { code, stderr } = await world.toolsrv(words, { env });
    assert.equal(code, 125, stderr);
    assert.match(stderr, /would expose \S+\/out\S*, which is protected/);
  });

  await t.step("can be built again when it is the dist of Ollie's checkout", async () => {
    world.write("toolsrv/main.ts", "");
    const file = world.write(`dist/${ARTIFACT}`, "old");
    const { stderr } = await run("dist", NAMESPACES, `rm -r dist; mkdir dist; echo new > ${file}`);
    assert.equal(world.read(file), "new\n");
    assert.match(stderr, /tools can change .*aarch64 \(changed\)/s);
  });
});

testWith(NEEDS, "a program copied into the workspace stays, or its change is told", async () => {
  await using world = await createWorld({ form: "packed" });
  const program = `${world.workspace}/toolsrv`;
  Deno.copyFileSync(`${await builtFiles("packed")}/toolsrv`, program);
  const { size } = Deno.statSync(program);
  const replace = (tier) => world.runCommand([program, ...flags(tier, "echo x > x; mv x toolsrv")]);

  assert.match((await replace(NAMESPACES)).stderr, /Ollie later runs it outside/);
  assert.equal(Deno.statSync(program).size, size);
  assert.match((await replace(LANDLOCK)).stderr, /tools can change .*toolsrv \(changed\)/s);
});
