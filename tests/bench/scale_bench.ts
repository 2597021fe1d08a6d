/** Whether time and memory grow faster than the work, at ten times the usual size. */
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { bash, servedWorld } from "../support/served.ts";
import { mustRun } from "../support/shared.ts";
import { startToolsrv } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";

/** Ten times the work, and room for noise. */
const MAX_RATIO = 15;
const IDLE_TARGET = { ms: 1000, MB: 200 };

async function timed(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

const megabytesOf = async (pid) => await mustRun("ps", ["-o", "rss=", "-p", `${pid}`]) / 1024;

/** `measure` gives its figures by name. Returns those at the usual size. */
async function compare(what, size, measure) {
  const [usual, large] = [await measure(size), await measure(size * 10)];
  for (const [name, figure] of Object.entries(usual)) {
    const ratio = large[name] / figure;
    console.log(
      `${size} and ${size * 10} ${what}, ${name}: ${figure.toFixed(0)} and ` +
        `${large[name].toFixed(0)}, ${ratio.toFixed(1)} times (target: at most ${MAX_RATIO})`,
    );
    if (!(ratio <= MAX_RATIO)) Deno.exitCode = 1;
  }
  return usual;
}

async function sessionsAndJournals() {
  await using served = await servedWorld({ form: "packed" });
  const { world, model } = served;
  model.push(bash("echo hi"), "done");
  assert.equal(await (await served.session("seed")).turn("go"), "idle\n");
  await world.killService("SIGTERM");
  const path = served.journal("seed");
  const seed = world.read(path);
  const folder = `${world.data}/sessions`;

  const lines = seed.split(/(?<=\n)/);
  const [from, to] = ["assistant", "result"]
    .map((type) => lines.findIndex((line) => JSON.parse(line).type === type));
  const round = lines.slice(from, to + 1).filter((line) => !line.includes('"checkpoint"')).join("");
  await compare("rounds", 2000, async (rounds) => {
    await world.killService("SIGTERM");
    world.write(path, lines.toSpliced(to + 1, 0, round.repeat(rounds - 1)).join(""));
    await served.start();
    let chat;
    const ms = await timed(async () => chat = await served.at("seed").read("chat"));
    assert.equal(chat.match(/^-> bash/gm).length, rounds);
    return { "ms to load": ms, MB: await megabytesOf(world.servicePid()) };
  });

  Deno.removeSync(path);
  let made = 0;
  const idle = await compare("sessions", 1000, async (count) => {
    await world.killService("SIGTERM");
    for (; made < count; made++) {
      Deno.writeTextFileSync(`${folder}/${made}.jsonl`, seed.replaceAll('"seed"', `"s${made}"`));
    }
    const ms = await timed(async () => {
      await served.start();
      assert.equal((await served.client.readText("s/idx")).match(/\tidle\t/g).length, count);
    });
    return { "ms until listed": ms, MB: await megabytesOf(world.servicePid()) };
  });
  const met = idle["ms until listed"] <= IDLE_TARGET.ms && idle.MB <= IDLE_TARGET.MB;
  console.log(
    `1000 idle sessions within ${IDLE_TARGET.ms} ms and ${IDLE_TARGET.MB} MB: ` +
      (met ? "met" : "missed"),
  );
  if (!met) Deno.exitCode = 1;
}

async function workspaces() {
  await using world = await createWorld({ form: "packed" });
  let made = 0;
  await compare("files", 10_000, async (count) => {
    for (; made < count; made++) {
      const folder = `${world.workspace}/${Math.floor(made / 1000)}/${Math.floor(made / 20)}`;
      if (made % 20 === 0) Deno.mkdirSync(folder, { recursive: true });
      Deno.writeTextFileSync(`${folder}/${made}.ts`, `export const n = ${count + made};\n`);
    }
    // Files that changed in the last two seconds are always read again.
    await delay(2100);
    await using toolsrv = await startToolsrv(world, { name: `tools${count}` });
    const workspace = toolsrv.sandbox(`bench${count}`);
    await workspace.describe();
    const ids = new Set();
    const take = () => timed(async () => ids.add((await workspace.checkpoint()).id));
    const first = await take();
    const later = [await take(), await take(), await take()].sort((a, b) => a - b)[1];
    assert.deepEqual([...ids].map((id) => typeof id), ["string"]);
    const MB = await megabytesOf(toolsrv.pid());
    return { "ms for the first checkpoint": first, "ms for a later one": later, MB };
  });
}

await sessionsAndJournals();
await workspaces();
