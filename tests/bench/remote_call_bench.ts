/** What a slow link adds to one tool call of an agent, in round trips. */
import assert from "node:assert/strict";
import { remoteWorld } from "../support/remote_served.ts";
import { median } from "./figures.ts";

const ROUND_TRIP_MS = 50;
/** Round trips allowed beyond one for each request to toolsrv. */
const SLACK = 0.5;
const [ROUNDS, CALLS] = [3, 10];
const TOOLS = [
  ["bash", { command: "echo hi" }, /^hi/, 1],
  ["read", { path: "note" }, /hello/, 1],
  // A write reads the file first, to keep what the model does not see.
  ["write", { path: "out", content: "hello" }, /^(Created|Replaced)/, 2],
];

await using far = await remoteWorld();
far.world.write(`${far.remote.workspace}/note`, "hello\n");
const session = await far.session("bench");

/** The times from each of the model's calls to its next request, which holds the result. */
async function timeCalls(name, args, expected) {
  const times = [];
  for (let call = 0; call <= CALLS; call++) {
    far.served.model.push(({ messages }) => {
      times.push(performance.now());
      if (call > 0) assert.match(messages.at(-1).content, expected);
      return call < CALLS ? { calls: [{ name, args }] } : "done";
    });
  }
  await session.write("ctl", "clear\n");
  assert.equal(await session.turn("go"), "idle\n");
  return times.slice(1).map((time, index) => time - times[index]);
}

await timeCalls(...TOOLS[0]);
for (const tool of TOOLS) {
  const [near, slow] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [times, delayMs] of [[near, 0], [slow, ROUND_TRIP_MS / 2]]) {
      far.relay.delayMs = delayMs;
      times.push(...await timeCalls(...tool));
    }
  }
  const trips = (median(slow) - median(near)) / ROUND_TRIP_MS;
  const target = tool[3] + SLACK;
  console.log(
    `${tool[0]}: ${median(near).toFixed(1)} ms, and ${median(slow).toFixed(1)} ms with ` +
      `${ROUND_TRIP_MS} ms added: ${trips.toFixed(2)} round trips (target: under ${target})`,
  );
  if (trips >= target) Deno.exitCode = 1;
}
