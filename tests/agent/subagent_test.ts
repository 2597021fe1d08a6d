import assert from "node:assert/strict";
import { descendantsOf } from "../support/processes.ts";
import { scriptedModel } from "../support/scripted_model.ts";
import { bash, servedWorld } from "../support/served.ts";
import { eventually } from "../support/world.ts";

const task = (prompt, more) => ({ name: "task", args: { prompt, ...more } });

/** A prompt is the JSON of the first reply to it. After that the model repeats its results. */
function obedient({ messages }) {
  const at = messages.findLastIndex(({ role }) => role === "user");
  const results = messages.slice(at).filter(({ role }) => role === "tool");
  const reply = results.length > 0
    ? { text: results.map(({ content }) => content.trim()).join("|") }
    : JSON.parse(messages[at].content);
  return { ...reply, cost: 1 };
}
const say = JSON.stringify;

Deno.test("subagents", async (t) => {
  await using model = scriptedModel(obedient);
  await using served = await servedWorld({ form: "packed", env: model.env });
  const { world } = served;
  const agent = (name, definition) =>
    world.write(`${world.config}/agents/${name}.json`, say(definition));
  const children = async (name) =>
    (await served.client.readText("s/idx")).match(new RegExp(`^${name}__\\S+`, "gm")) ?? [];

  await t.step("run in parallel, are listed, and their cost counts for the parent", async () => {
    const meet = (own, other) =>
      task(say(bash(`touch ${own}; until [ -e ${other} ]; do sleep 0.01; done; echo ${own}`)), {
        name: own,
      });
    const parent = await served.session("p");
    assert.equal(await parent.turn(say({ calls: [meet("a", "b"), meet("b", "a")] })), "idle\n");
    assert.equal(await parent.read("reply"), "a|b\n");
    assert.deepEqual((await children("p")).map((name) => name.split("-")[0]).sort(), [
      "p__a",
      "p__b",
    ]);
    assert.match(await parent.read("usage"), /6 requests/);
    assert.match(await parent.read("cost"), /costSession=\$6\.0/);
    assert.match(await parent.read("diff"), /b\/a\b/);
  });

  await t.step("name their parent, through a rename and a restart", async () => {
    await served.session("p__mine");
    await served.client.rename("s/p", "q");
    await world.killService("SIGTERM");
    await served.start();
    const listed = (await served.client.readText("s/ps")).trim().split("\n")
      .map((line) => JSON.parse(line)).map(({ name, parent }) => [name.split("-")[0], parent]);
    assert.deepEqual(Object.fromEntries(listed), {
      q: undefined,
      p__a: "q",
      p__b: "q",
      p__mine: undefined,
    });
  });

  await t.step("never get a wider policy, more tools or fewer guards", async () => {
    const secret = world.write(`${world.home}/secret`, "secret");
    world.write(".env", "secret");
    agent("wide", { policy: { read: [secret], network: "open", hide: [".env"] } });
    const guard = { preTool: [{ command: "if grep -q forbidden; then echo no >&2; exit 2; fi" }] };
    agent("guarded", { tools: ["task", "bash"], hooks: guard });
    const parent = await served.session("g", "agent=guarded");
    const calls = [
      ...bash(`cat ${secret} .env`).calls,
      ...bash("touch $(echo forbidden)").calls,
      { name: "write", args: { path: "written", content: "" } },
    ];
    // The guard sees the task's own arguments too, so its word is spelled in escapes there.
    const prompt = say({ calls }).replace("forbidden", "\\u0066orbidden");
    await parent.turn(say({ calls: [task(prompt, { agent: "wide" })] }));
    const reply = await parent.read("reply");
    assert.doesNotMatch(reply, /^secret/m);
    assert.match(reply, /hook blocked it.*no tool named "write"/s);
    const { policy } = JSON.parse(await served.at((await children("g"))[0]).read("request"));
    assert.deepEqual(policy, { hide: [".env"] });
    await assert.rejects(parent.write("ctl", "agent wide\n"), /start a new session/);
    const own = JSON.parse(await (await served.session("w", "agent=wide")).read("request"));
    assert.deepEqual(own.policy.read, [secret]);
    await served.at("w").turn(say({ text: "as made" }));
    assert.doesNotMatch(await served.at("w").read("chat"), /stricter/);
    agent("wide", { policy: { hide: ["more"] } });
    await served.at("w").turn(say({ text: "tightened" }));
    assert.match(await served.at("w").read("chat"), /stricter policy than this session/);
  });

  await t.step("go two deep at most", async () => {
    const nest = (depth) =>
      say(depth === 0 ? { text: "bottom" } : { calls: [task(nest(depth - 1))] });
    const parent = await served.session("d");
    await parent.turn(nest(3));
    assert.match(await parent.read("reply"), /no tool named "task"/);
    assert.equal((await children("d")).length, 2);
  });

  await t.step("lose no edit to one file, and are undone and ended with their parent", async () => {
    const lines = (word) => Array.from({ length: 30 }, (_, n) => `${word} ${n};`);
    const start = [...lines("left"), ...lines("right")].join("\n");
    world.write("shared", start);
    const edits = (word) =>
      task(say({
        calls: lines(word).map((old) => ({
          name: "edit",
          args: { path: "shared", edits: [{ old, new: old.toUpperCase() }] },
        })),
      }));
    const parent = await served.session("e");
    assert.equal(await parent.turn(say({ calls: [edits("left"), edits("right")] })), "idle\n");
    assert.equal((await parent.read("reply")).match(/Edited/g).length, 60);
    assert.equal(world.read("shared"), start.toUpperCase());
    await parent.write("ctl", "undo");
    assert.equal(world.read("shared"), start);
    assert.equal((await children("e")).length, 2);
    assert.equal((await world.olliesrv(["rm", "e"])).code, 0);
    assert.deepEqual(await children("e"), []);
  });

  await t.step("stop with their parent", async () => {
    const parent = await served.session("s");
    const sleeping = () =>
      descendantsOf(world.servicePid()).some(({ command }) => command === "sleep 301");
    await parent.write("prompt", say({ calls: [task(say(bash("sleep 301")))] }));
    await eventually("the child sleeps", sleeping);
    await parent.write("ctl", "stop\n");
    await parent.read("wait");
    assert.equal(sleeping(), false);
  });

  await t.step("are held to their parent's cap, before each request", async () => {
    const parent = await served.session("c");
    await parent.write("cfg", "maxCost=2\n");
    const before = model.requests.length;
    assert.match(await parent.turn(say({ calls: [task(say(bash("true")))] })), /cap of \$2/);
    assert.equal(model.requests.length - before, 2);
    assert.match(await parent.events(), /"type":"end".*"limit":"maxCost"/);
  });
});
