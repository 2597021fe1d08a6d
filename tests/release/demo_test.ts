import assert from "node:assert/strict";
import { join } from "node:path";
import { scriptedModel } from "../support/scripted_model.ts";
import { CHECKOUT } from "../support/shared.ts";
import { createWorld } from "../support/world.ts";

async function demo(env) {
  await using world = await createWorld({ env });
  const words = [Deno.execPath(), "task", "--quiet", "demo"];
  const result = await world.runCommand(words, { cwd: CHECKOUT, env: { TMPDIR: world.home } });
  const left = [...Deno.readDirSync(world.home)].filter(({ name }) => name.startsWith("ollie-"));
  assert.deepEqual(left, []);
  assert.equal(world.read(join(world.config, "env")), undefined);
  return result;
}

Deno.test("with no local server the demo plays its script, and uses no configured model", async () => {
  await using hosted = scriptedModel();
  const { code, stdout, stderr } = await demo({ ...hosted.env, OLLIE_OPENAI_KEY: "secret" });
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout.split("\n")[0], /replay backend plays a script/);
  assert.match(stdout, /^PASS$/m);
  assert.match(stdout + stderr, /outside\.txt: (Permission denied|No such file|Read-only)/);
  assert.match(stderr, /a guess: the sandbox denies .*outside\.txt/);
  assert.equal(hosted.requests.length + hosted.listings.length, 0);
});

Deno.test("the demo uses a local server, and admits it when the model fixes nothing", async () => {
  await using local = scriptedModel(["All fixed."]);
  const { code, stdout, stderr } = await demo({ OLLIE_DETECT_URLS: local.url });
  assert.equal(stdout.split("\n")[0], `Model: scripted at ${local.url}`);
  assert.equal(local.requests.length, 1);
  assert.equal(code, 1);
  assert.match(stderr, /did not fix the test/);
});
