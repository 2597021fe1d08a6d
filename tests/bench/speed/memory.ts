/** What live sandboxes and idle sessions hold. */
import assert from "node:assert/strict";
import { servedWorld } from "../../support/served.ts";
import { startToolsrv } from "../../support/toolsrv.ts";
import { createWorld } from "../../support/world.ts";
import { mb, ms, timed } from "../figures.ts";
import { execute } from "./commands.ts";
import { family, pss, rss } from "./resident.ts";

const [SANDBOXES, SESSIONS] = [10, 1000];

export async function sandboxRows() {
  await using world = await createWorld({ form: "packed" });
  await using toolsrv = await startToolsrv(world);
  for (let index = 0; index < SANDBOXES; index++) {
    await execute(toolsrv.sandbox(`bench${index}`), "echo hi");
  }
  const pids = family(toolsrv.pid());
  assert.ok(pids.length > SANDBOXES, "every sandbox is live");
  const mean = pss(pids) / SANDBOXES;
  return [{
    work: "Mean PSS over ten live sandboxes, with their toolsrv",
    ollie: mb(mean),
    peers: "",
    target: "at most 20 MB",
    met: mean <= 20e6,
  }];
}

export async function idleRows() {
  await using served = await servedWorld({ form: "packed" });
  for (let index = 0; index < SESSIONS; index++) await served.session(`idle${index}`);
  const held = () => rss(family(served.world.servicePid()));
  const made = held();
  await served.world.killService("SIGTERM");
  const ready = await timed(async () => {
    await served.start();
    assert.match(await served.at(`idle${SESSIONS - 1}`).read("cfg"), /^state=idle$/m);
  });
  const loaded = held();
  return [{
    work: "RSS with 1,000 idle sessions, each without a turn",
    ollie: `${mb(made)} once made; ${mb(loaded)} after a restart`,
    peers: "",
    target: "at most 200 MB",
    met: Math.max(made, loaded) <= 200e6,
  }, {
    work: "From `olliesrv start` until one of those sessions answers",
    ollie: ms(ready),
    peers: "",
    target: "within 1 s",
    met: ready <= 1000,
  }];
}
