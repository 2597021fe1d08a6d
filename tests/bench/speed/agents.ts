/** Each agent runs `echo hi` again and again for the same scripted model. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { dialectServer } from "../../support/scripted_dialects.ts";
import { createWorld } from "../../support/world.ts";
import { median, ms, succeed } from "../figures.ts";
import { findPeer } from "./peers.ts";

const [RUNS, ROUNDS] = [5, 20];
const BASH = { name: "bash", json: JSON.stringify({ command: "echo hi" }) };
const EXEC = { name: "exec_command", json: JSON.stringify({ cmd: "echo hi", login: false }) };

function ollieAgent(world, url) {
  const env = { OLLIE_BACKEND: "openai", OLLIE_MODEL: "scripted", OLLIE_OPENAI_URL: url };
  return { words: [...world.command("olliesrv"), "ask", "go"], env, call: BASH };
}

function codexAgent(world, url) {
  const codex = findPeer("codex");
  const config = [
    'model = "scripted"',
    'model_provider = "scripted"',
    "[model_providers.scripted]",
    'name = "scripted"',
    `base_url = "${url}"`,
    'wire_api = "responses"',
  ];
  world.write(join(world.home, ".codex/config.toml"), config.join("\n"));
  const words = [codex, "exec", "--skip-git-repo-check", "-s", "workspace-write", "go"];
  return codex && { words, call: EXEC };
}

function piAgent(world, baseUrl) {
  const pi = findPeer("pi");
  const scripted = { baseUrl, api: "openai-completions", apiKey: "x", models: [{ id: "m" }] };
  const models = JSON.stringify({ providers: { scripted } });
  world.write(join(world.home, ".pi/agent/models.json"), models);
  return pi && { words: [pi, "--provider", "scripted", "--model", "m", "-p", "go"], call: BASH };
}

/** One prompt: the time until its first request, and the times between its requests. */
async function prompt(world, model, { words, env, call }) {
  const arrivals = [];
  const mangle = (events) => {
    arrivals.push(performance.now());
    // Codex takes no delta for an item that was not announced.
    return events.filter((event) => !event.includes("response.output_text.delta"));
  };
  for (let round = 0; round < ROUNDS; round++) {
    model.push({ text: "", calls: [{ id: `call_${round}`, ...call }], mangle });
  }
  model.push({ text: "done", mangle });
  const start = performance.now();
  await succeed(world, words, { env });

  const requests = model.requests.splice(0);
  assert.equal(requests.length, ROUNDS + 1, `the requests of ${words[0]}`);
  const { messages, input } = requests.at(-1).body;
  const results = (messages ?? input)
    .filter(({ role, type }) => role === "tool" || type === "function_call_output");
  assert.equal(results.length, ROUNDS);
  for (const { content, output } of results) assert.match(content ?? output, /^hi$/m);
  return {
    first: arrivals[0] - start,
    rounds: arrivals.slice(1).map((time, index) => time - arrivals[index]),
  };
}

export async function agentRows() {
  await using model = dialectServer({ "/v1/models": () => ({ data: [{ id: "scripted" }] }) });
  await using world = await createWorld({ form: "packed" });
  const agents = [ollieAgent, codexAgent, piAgent].map((agent) => agent(world, model.url));
  const runs = agents.map(() => []);
  // The first run starts the service and fills each agent's caches, and is not counted.
  for (let run = 0; run <= RUNS; run++) {
    for (const [index, agent] of agents.entries()) {
      if (agent) runs[index].push(await prompt(world, model, agent));
    }
  }
  const [ollie, codex, pi] = runs.map((all) => ({
    first: median(all.slice(1).map(({ first }) => first)),
    round: median(all.slice(1).flatMap(({ rounds }) => rounds)),
  }));
  const round = { work: "One tool round, `echo hi`", ollie: ms(ollie.round) };
  return [{
    ...round,
    peers: `Codex ${ms(codex.round)}`,
    target: "at most 1/10 of Codex",
    met: codex.round && ollie.round <= codex.round / 10,
  }, {
    ...round,
    peers: `pi, with no sandbox, ${ms(pi.round)}`,
    target: "below pi",
    met: pi.round && ollie.round < pi.round,
  }, {
    work: "`ask` until the first model request",
    ollie: ms(ollie.first),
    peers: `Codex ${ms(codex.first)}; pi ${ms(pi.first)}`,
    target: "below Codex",
    met: codex.first && ollie.first < codex.first,
  }];
}
