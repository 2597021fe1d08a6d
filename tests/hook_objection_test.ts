import assert from "node:assert/strict";
import { servedWorld } from "./support/served.ts";

Deno.test("a postCompact hook's objection is shown", async () => {
  await using served = await servedWorld();
  const hooks = { postCompact: "echo too-vague >&2; exit 2" };
  served.world.write(`${served.world.config}/agents/picky.json`, JSON.stringify({ hooks }));
  const session = await served.session("picky", "agent=picky");
  served.model.push("hello", "a summary");
  await session.turn("begin");
  await session.write("ctl", "compact");
  await session.read("wait");
  assert.match(await session.events(), /too-vague/);
});
