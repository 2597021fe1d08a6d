import assert from "node:assert/strict";
import { httpServer, installEverything } from "../support/mcp_servers.ts";
import { programs, testWith } from "../support/need.ts";
import { bash, servedWorld } from "../support/served.ts";
import { eventually } from "../support/world.ts";

const KEY = "key-0123456789";

testWith(programs("node", "npm"), "a packed agent uses MCP servers and hooks", async (t) => {
  await using web = httpServer(KEY);
  await using served = await servedWorld({
    form: "packed",
    env: { OLLIE_OPENAI_KEY: "sk-model-0123456789" },
  });
  const { world, model } = served;
  const define = (name, agent) =>
    world.write(`${world.config}/agents/${name}.json`, JSON.stringify(agent));
  const sent = () => model.requests.at(-1).body.messages;
  const results = () => sent().filter(({ role }) => role === "tool").map(({ content }) => content);

  await t.step("a confined stdio server, an HTTP one and a broken one", async () => {
    const secret = world.write(`${world.config}/env`, `WEB_KEY=${KEY}\n`, 0o600);
    const start = `cat ${secret} >seen; exec node ${await installEverything(world)}`;
    define("mcp", {
      mcpServers: {
        all: { command: "sh", args: ["-c", start] },
        web: { url: web.url, headers: { Authorization: "Bearer ${WEB_KEY}" } },
        crash: { command: "sh", args: ["-c", "echo no database >&2; exit 3"] },
      },
    });
    const session = await served.session("mcp", "agent=mcp");
    model.push({
      calls: [
        { name: "mcp__all__get-sum", args: { a: 40, b: 2 } },
        { name: "mcp__web__say", args: { text: "hi" } },
        { name: "mcp__all__get-env", args: {} },
      ],
    }, "done");
    await session.turn("go");
    const [sum, said, env] = results();
    assert.match(sum, /is 42/);
    assert.equal(said, "hi to [redacted]");
    assert.match(env, /"PATH"/);
    assert.doesNotMatch(env, /0123456789/);
    assert.equal(world.read("seen"), "");
    assert.match(await session.read("chat"), /MCP server crash: .*no database/);
    assert.ok(!world.read(served.journal("mcp")).includes(KEY));
  });

  await t.step("a server that was broken is listed once it works, after the others", async () => {
    const start = `test -e mended && exec node ${await installEverything(world)}`;
    define("late", {
      mcpServers: {
        late: { command: "sh", args: ["-c", start] },
        web: { url: web.url, headers: { Authorization: "Bearer ${WEB_KEY}" } },
      },
    });
    const session = await served.session("late", "agent=late");
    const toolsOfTurn = async () => {
      model.push("done");
      assert.equal(await session.turn("go"), "idle\n");
      return model.requests.at(-1).body.tools.map((tool) => tool.function.name);
    };
    const before = await toolsOfTurn();
    assert.deepEqual(await toolsOfTurn(), before);
    assert.ok(before.includes("mcp__web__say") && !before.includes("mcp__late__get-sum"));
    const listings = web.count("tools/list");
    await session.write("ctl", "endjobs\n");
    world.write("mended", "");
    await eventually(
      "it is listed",
      async () => (await toolsOfTurn()).includes("mcp__late__get-sum"),
    );
    assert.deepEqual((await toolsOfTurn()).slice(0, before.length), before);
    assert.equal(web.count("tools/list"), listings);
  });

  await t.step("a server that hangs does not hold a later turn up", async () => {
    define("late", {
      mcpServers: { mute: { command: "sleep", args: ["999"], startTimeout: 999 } },
    });
    model.push("done");
    assert.equal(await served.at("late").turn("go"), "idle\n");
    assert.match(await served.at("late").read("chat"), /MCP server mute: it is still starting/);
  });

  await t.step("hooks add, block, and are named when broken", async () => {
    define("hooked", {
      hooks: {
        agentSpawn: "echo from-spawn",
        preTurn: ["echo from-turn", "echo oops >&2; exit 1"],
        preTool: {
          tool: "bash",
          command: "if grep -q forbidden; then echo not that >&2; exit 2; fi",
        },
        postTool: "echo from-post",
      },
    });
    const session = await served.session("hooked", "agent=hooked");
    model.push(bash("touch forbidden"), bash("touch allowed"), "done");
    await session.turn("go");
    assert.deepEqual([world.read("forbidden"), world.read("allowed")], [undefined, ""]);
    assert.match(JSON.stringify(sent()), /from-spawn.*from-turn.*not that.*from-post/);
    assert.match(await session.read("chat"), /hooks\.preTurn\[1\]: exit code 1: oops/);
  });
});
