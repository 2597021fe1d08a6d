import assert from "node:assert/strict";
import { join } from "node:path";
import { programs, testWith } from "../support/need.ts";
import { servedWorld } from "../support/served.ts";
import { namesIn } from "../support/shared.ts";
import { eventually } from "../support/world.ts";

const MB = 1_000_000;
const random = (path, megabytes) => `head -c ${megabytes * MB} /dev/urandom > ${path}`;

/** Commands for a served world, which must succeed. */
function commandsOf({ world }) {
  async function run(words, options) {
    const { code, stdout, stderr } = await world.runCommand(words, options);
    assert.equal(code, 0, stderr);
    return stdout;
  }
  const sh = (script) => run(["sh", "-c", script]);
  return {
    sh,
    olliesrv: (...args) => run([...world.command("olliesrv"), ...args]),
    bytesIn: async (name) => 1024 * parseInt(await sh(`du -sk ${world.data}/${name} || echo 0`)),
  };
}

testWith(programs("du"), "storage has an end", async (t) => {
  await using served = await servedWorld({ form: "packed", user: "ordinary" });
  const { world } = served;
  const { sh, olliesrv, bytesIn } = commandsOf(served);
  const names = async () => (await served.client.readText("s/idx")).match(/^\S+/gm) ?? [];
  await sh(random("data", 2));

  await t.step("many sessions store one copy", async () => {
    for (let each = 0; each < 8; each++) {
      const session = await served.session(`s${each}`);
      assert.equal(await session.turn(`!echo ${each} > note`), "idle\n");
    }
    const bytes = await bytesIn("workspaces");
    assert.ok(bytes > 2 * MB && bytes < 3 * MB, `${bytes} bytes`);
  });

  await t.step("rm ends all the sessions that it names, or none", async () => {
    const refused = await world.olliesrv(["rm", "s0", "nosuch"]);
    assert.match(refused.stderr, /nothing was ended: there is no session nosuch/);
    assert.equal((await names()).length, 8);
    await olliesrv("rm", ...(await names()).filter((name) => name !== "s7"));
    assert.deepEqual(await names(), ["s7"]);
  });

  await t.step("prune keeps what a session needs, and a dry run keeps everything", async () => {
    await served.at("s7").turn("!rm data");
    const other = await served.session("other");
    await other.turn(`!${random("more", 3)}`);
    await other.turn("!rm more");
    const before = await bytesIn("workspaces");
    const plan = await olliesrv("prune", "--dry-run", "--older-than", "1ms");
    assert.match(plan, /^would end s7$.*^would end other$.*4\.\d+ MiB +checkpoints/ms);
    assert.deepEqual(await names(), ["s7", "other"]);
    assert.ok(await bytesIn("workspaces") > before - MB);

    await olliesrv("rm", "other");
    await olliesrv("prune", "--older-than", "1d");
    assert.ok(await bytesIn("workspaces") < 3 * MB);
    await served.at("s7").write("ctl", "undo");
    assert.equal(Deno.statSync(join(world.workspace, "data")).size, 2 * MB);
  });

  await t.step("journals and undone/ go only when they are named", async () => {
    await served.at("s7").write("ctl", "undo");
    const left = () => ["undone", "sessions/ended"].map((name) => namesIn(join(world.data, name)));
    assert.match(
      await olliesrv("prune", "--older-than", "1ms"),
      /^ended s7$.*--undone.*--journals/ms,
    );
    assert.deepEqual(left().map((list) => list.length), [1, 9]);
    assert.deepEqual(namesIn(join(world.data, "workspaces")), []);
    await olliesrv("prune", "--undone", "--journals");
    assert.deepEqual(left(), [[], []]);
  });

  await t.step("a home goes with its workspace, once no sandbox uses it", async () => {
    await sh("mkdir ../short");
    await olliesrv("ask", "--name", "short", "--cwd", "../short", `!${random("~/cache", 2)}`);
    await olliesrv("prune");
    assert.ok(await bytesIn("homes") > 2 * MB);
    await sh("rmdir ../short");
    await olliesrv("rm", "short");
    await eventually(
      "the home is freed",
      async () => /private homes/.test(await olliesrv("prune")),
    );
    assert.ok(await bytesIn("homes") < MB);
  });
});

testWith(programs("du"), "the budget bounds the rest", async (t) => {
  await using served = await servedWorld({ form: "packed", env: { OLLIE_STORAGE_BUDGET: "12M" } });
  const { world } = served;
  const { sh, bytesIn } = commandsOf(served);
  const session = await served.session("busy");

  await t.step("what lies past it is named before the first command", async () => {
    await sh(`${random("huge", 9)}; echo 1 > small`);
    await session.turn("!rm huge small; echo ran-$?");
    assert.match(await session.read("chat"), /does not cover huge: .*OLLIE_STORAGE_BUDGET.*ran-0/s);
    assert.match(await served.client.request("s/busy/ctl", "undo"), /could not bring back huge/);
    assert.equal(world.read("small"), "1\n");
  });

  await t.step("the oldest turns go unasked, and the newest can still be undone", async () => {
    for (let turn = 0; turn < 8; turn++) {
      await session.turn(`!${random("data", 3)}; echo ${turn} > n`);
    }
    await eventually("it fits", async () => await bytesIn("workspaces") <= 12 * 2 ** 20);
    assert.match(await session.read("changes"), /^# without \d earlier turns/);
    await session.write("ctl", "undo");
    assert.equal(world.read("n"), "6\n");
    const undoAll = async () => {
      for (;;) await session.write("ctl", "undo");
    };
    await assert.rejects(undoAll(), /no longer kept; OLLIE_STORAGE_BUDGET/);
  });
});
