import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { attempt } from "../../lib/base/errors.ts";
import { GIT_CONFIG, LIVED_IN, project, STATE } from "../support/guarded_project.ts";
import { programs, testWith } from "../support/need.ts";
import { descendantsOf } from "../support/processes.ts";
import { startToolsrv } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";
import { chance, KILLS, SEED } from "./chance.ts";

const STAGES = ["before", "after", "undo", "prune"];
const ROUNDS = Math.ceil(Number(KILLS ?? 12) / STAGES.length);
/** New content for each round, so that every stage has something to store or to free. */
const fill = (folder) =>
  `mkdir -p ${folder}; head -c 1500000 /dev/urandom | split -b 5000 - ${folder}/
  head -c 9000000 /dev/urandom > ${folder}/large`;

testWith(
  programs("git", "ps", "split"),
  `kills with seed ${SEED} in checkpoints, undos and prunes lose nothing`,
  async () => {
    await using world = await createWorld({ form: "packed" });
    await using toolsrv = await startToolsrv(world);
    world.write(`${world.home}/.gitconfig`, GIT_CONFIG);
    const { user, session, sandbox, tool } = await project(world, toolsrv, LIVED_IN);
    const lasted = {};
    const struck = Object.fromEntries(STAGES.map((stage) => [stage, 0]));

    function kill(round, stage) {
      const guest = descendantsOf(toolsrv.pid()).find(({ command }) => /guest\.js$/.test(command));
      const hitsGuest = guest && stage !== "prune" && chance("victim", round, stage) < 0.3;
      return hitsGuest
        ? () => attempt(() => Deno.kill(guest.pid, "SIGKILL"))
        : () => toolsrv.restart("SIGKILL");
    }
    /** Round 0 times the stage. Later rounds kill within that time, and then repeat the stage. */
    async function through(round, stage, act) {
      await sandbox.describe();
      const strike = await kill(round, stage);
      const start = performance.now();
      const first = act().then((value) => ({ value }), (error) => ({ error }));
      const pause = round === 0 ? [] : [delay(chance("pause", round, stage) * lasted[stage] * 0.7)];
      if (await Promise.race([first, ...pause])) lasted[stage] = performance.now() - start;
      else {
        struck[stage]++;
        await strike();
      }
      const { value, error } = await first;
      return error ? await act() : value;
    }

    for (let round = 0; round <= ROUNDS || Object.values(struck).includes(0); round++) {
      assert.ok(round < ROUNDS + 20, `a stage was never struck: ${JSON.stringify(struck)}`);
      // A neighbour shares packs with this session, and leaves garbage in them.
      const neighbour = session();
      await neighbour.turn(`${fill("kept")}; ${fill("garbage")}`);
      await user(`rm -r garbage; ${fill("mine")}`);
      const state = await user(STATE);
      const before = await through(round, "before", () => sandbox.checkpoint("before"));
      await tool(`rm -rf .git .env *; ${fill("made")}`);
      const after = await through(round, "after", () => sandbox.checkpoint("after"));
      await neighbour.sandbox.discard();
      await through(round, "prune", () => toolsrv.host.prune({}));
      await through(round, "undo", () => sandbox.restore(before.id, after.id, false));
      assert.equal(await user(STATE), state, `round ${round}`);
    }
    await sandbox.discard();
    await toolsrv.host.prune({});
    assert.equal(await user(`find ${world.data}/workspaces -type f`), "");
    console.log(struck);
  },
);
