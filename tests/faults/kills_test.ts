import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { attempt } from "../../lib/host/errors.ts";
import { programs, testWith } from "../support/need.ts";
import { remoteWorld } from "../support/remote_served.ts";
import { bash, descendantsOf, processes } from "../support/served.ts";
import { needsSshd } from "../support/sshd.ts";
import { eventually } from "../support/world.ts";
import { remainsOf } from "./remains.ts";

const KILLS = Number(Deno.env.get("OLLIE_CRASH_KILLS") ?? 4);
const SEED = Deno.env.get("OLLIE_CRASH_SEED") ?? "1";
const KILLS_PER_WORLD = 25;
const LONGEST_PAUSE_MS = 400;
const KINDS = ["olliesrv", "toolsrv", "guest", "ssh"];
const SESSIONS = ["near", "far"];

/** In [0, 1), and the same for the same seed and words. */
const chance = (...words) =>
  createHash("sha256").update([SEED, ...words].join(" ")).digest().readUInt32BE() / 2 ** 32;
const commandFor = (mark) => `echo ${mark} >> ran; sleep 0.05; echo finished ${mark}`;

function reply({ messages }) {
  // Notes to the model may follow the prompt.
  const unanswered = messages.slice(messages.findLastIndex(({ role }) => role !== "user") + 1);
  const said = unanswered.map(({ content }) => content).join("\n");
  const mark = [...said.matchAll(/^task (\S+)$/gm)].at(-1)?.[1];
  return mark ? bash(commandFor(mark)) : "done";
}

/** Only the world's two services and what descends from them. */
function victims({ world, remote }, kind) {
  const all = processes();
  const services = [world.servicePid(), remote.servicePid()];
  if (kind === "olliesrv") return services.slice(0, 1);
  const pattern = { toolsrv: / toolsrv serve/, guest: /guest\.js/, ssh: /\bssh -F/ }[kind];
  return [
    ...all.filter(({ pid }) => services.includes(pid)),
    ...services.flatMap((pid) => descendantsOf(pid, all)),
  ].filter(({ command }) => pattern.test(command)).map(({ pid }) => pid);
}

const settled = (served) =>
  Promise.all(SESSIONS.map((name) => served.at(name).read("wait", timeLimit())));
const timeLimit = () => ({ signal: AbortSignal.timeout(60_000) });

/** Sends prompts, and kills one process meanwhile. Says whether there was one to kill. */
async function strike(far, kind, round, acknowledged) {
  const sent = Promise.all(SESSIONS.map(async (name) => {
    const mark = `${name}-${round}`;
    const text = chance("form", mark) < 0.5 ? `task ${mark}` : `!${commandFor(mark)}`;
    await delay(chance("send", mark) * LONGEST_PAUSE_MS / 4);
    await far.served.at(name).write("prompt", text).then(
      () => acknowledged.push({ name, text }),
      (error) => assert.equal(kind, "olliesrv", error),
    );
  }));
  await delay(chance("pause", round) ** 2 * LONGEST_PAUSE_MS);
  const pids = victims(far, kind);
  const pid = pids[Math.floor(chance("victim", round) * pids.length)];
  const killed = pid !== undefined && attempt(() => (Deno.kill(pid, "SIGKILL"), true));
  await sent;
  if (kind === "olliesrv") await far.restart("SIGKILL");
  // Otherwise the next kill falls into the recovery from this one.
  if (!killed || chance("settle", round) < 0.4) await settled(far.served);
  return killed;
}

async function checkSession(session, prompts, ranFile) {
  const events = (await session.events()).trim().split("\n").map((line) => JSON.parse(line));
  const ofType = (wanted) => events.filter(({ type }) => type === wanted);
  for (const text of prompts) {
    const kept = ofType("prompt").filter((prompt) => prompt.text === text);
    assert.equal(kept.length, 1, `${text} is in the journal once`);
    for (const type of ["start", "end"]) {
      const found = ofType(type).filter(({ turn }) => turn === kept[0].turn);
      assert.equal(found.length, 1, `${text} has one ${type}`);
    }
  }
  const ran = ranFile.trim().split("\n");
  assert.deepEqual(ran, [...new Set(ran)], "no command ran twice");
  const finished = ofType("result").flatMap(({ text }) => /^finished (\S+)/.exec(text)?.[1] ?? []);
  assert.deepEqual(finished.filter((mark) => !ran.includes(mark)), [], "each result is of a run");
  assert.ok(finished.length > 0);
}

async function crashWorld(first, count, tally) {
  await using far = await remoteWorld();
  const { served, world, remote } = far;
  const farData = join(remote.home, ".local/share/ollie");
  await using remains = remainsOf(world.root, [world.data, farData]);
  served.model.push(...Array(count * 20).fill(reply));
  await far.restart("SIGTERM");
  await Promise.all([served.session("near"), far.session("far")]);
  const works = (mark) =>
    Promise.all(SESSIONS.map(async (name) => {
      assert.equal(await served.at(name).turn(`task ${mark}`), "idle\n");
      assert.match(await served.at(name).read("chat"), new RegExp(`^  finished ${mark}$`, "m"));
    }));
  await works("first");

  const acknowledged = [];
  for (let kill = first; kill < first + count; kill++) {
    // The first kills take one of each kind, so that a short run has them all.
    const kind = KINDS[kill] ?? KINDS[Math.floor(chance("kind", kill) * KINDS.length)];
    for (let tries = 0; !await strike(far, kind, `${kill}.${tries}`, acknowledged); tries++) {
      assert.ok(tries < 5, `no ${kind} came back`);
    }
    tally[kind]++;
  }
  // The last kill may still cost one turn.
  await Promise.all(SESSIONS.map((name) => served.at(name).write("prompt", "!true")));
  await settled(served);
  await works("last");

  await far.restart("SIGTERM");
  for (const [name, folder] of [["near", world.workspace], ["far", remote.workspace]]) {
    const prompts = acknowledged.filter((prompt) => prompt.name === name).map(({ text }) => text);
    await checkSession(served.at(name), prompts, world.read(join(folder, "ran")));
  }
  assert.ok(remains.refs.size > 0 && remains.list().length > 0, "the search sees what still runs");
  await world.killService("SIGTERM");
  await remote[Symbol.asyncDispose]();
  await eventually("nothing is left", () => remains.list().length === 0)
    .catch(() => assert.deepEqual(remains.list(), []));
  tally.prompts += acknowledged.length;
}

testWith(
  [needsSshd(), programs("ps"), Deno.build.os !== "linux" && "needs Linux"],
  `${KILLS} kills with seed ${SEED} lose nothing, repeat nothing and leave nothing`,
  async (t) => {
    assert.ok(Number.isInteger(KILLS) && KILLS > 0, "OLLIE_CRASH_KILLS must be a count");
    const tally = Object.fromEntries([...KINDS, "prompts"].map((name) => [name, 0]));
    for (let first = 0; first < KILLS; first += KILLS_PER_WORLD) {
      const count = Math.min(KILLS_PER_WORLD, KILLS - first);
      await t.step(`kills ${first + 1} to ${first + count}`, () => crashWorld(first, count, tally));
    }
    console.log(tally);
  },
);
