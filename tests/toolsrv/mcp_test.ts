import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { programs, testWith } from "../support/need.ts";
import { CHECKOUT, mustRun } from "../support/shared.ts";
import { startSshd } from "../support/sshd.ts";
import { createWorld, eventually } from "../support/world.ts";

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** Connects as the manual's JSON says to. */
async function connect(world, workspace, { flags = [], env } = {}) {
  const page = Deno.readTextFileSync(join(CHECKOUT, "docs/guide/integrations.md"));
  const settings = JSON.parse(/```json\n(.*?)```/s.exec(page)[1]).mcpServers.ollie;
  const [command, ...args] = [
    ...world.command(settings.command),
    ...settings.args.map((word) => word === "/path/to/project" ? workspace : word),
    ...flags,
  ];
  const variables = Object.entries({ ...world.env, ...env, OPENAI_API_KEY: "sk-made-up" });
  const transport = new StdioClientTransport({
    command,
    args,
    cwd: world.root,
    env: Object.fromEntries(variables.filter(([, value]) => value !== undefined)),
    stderr: "pipe",
  });
  let stderr = "";
  transport.stderr.on("data", (data) => stderr += data);
  const client = new Client({ name: "test", version: "1" });
  const errors = [];
  client.onerror = (error) => errors.push(error.message);
  await client.connect(transport);
  return {
    client,
    errors,
    stderr: () => stderr,
    async call(name, args, options) {
      const result = await client.callTool({ name, arguments: args }, options);
      return { ...result, text: result.content[0].text };
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
}

function isLocked(path) {
  using file = Deno.openSync(path, { write: true, create: true });
  return !file.tryLockSync(true);
}

async function completeTask(world, workspace, options) {
  const at = (name) => join(workspace, name);
  await mustRun("git", ["init", "-q", workspace]);
  world.write(at("dot.png"), Buffer.from(PNG, "base64"));
  await using mcp = await connect(world, workspace, options);
  const { client, call } = mcp;

  assert.ok(client.getInstructions().includes(workspace));
  const [summary] = /^sandbox .*/m.exec(client.getInstructions());
  await eventually("stderr has the summary", () => mcp.stderr().includes(summary));
  const { tools } = await client.listTools();
  const named = (readOnly) =>
    tools.filter((tool) => tool.annotations.readOnlyHint === readOnly).map(({ name }) => name);
  assert.deepEqual(named(true), ["read", "grep", "glob"]);
  assert.deepEqual(named(false), ["bash", "write", "edit", "job"]);

  await call("write", { path: "sum.sh", content: "echo $((2 - 3))\n" });
  assert.match((await call("grep", { pattern: "2 - 3" })).text, /sum\.sh/);
  await call("edit", { path: "sum.sh", old_string: "2 - 3", new_string: "2 + 3" });
  assert.equal((await call("bash", { command: "sh sum.sh" })).text.trim(), "5");
  assert.equal(world.read(at("sum.sh")), "echo $((2 + 3))\n");
  assert.deepEqual((await call("read", { path: "dot.png" })).content[1], {
    type: "image",
    mimeType: "image/png",
    data: PNG,
  });

  const { text: environment } = await call("bash", { command: "env" });
  assert.match(environment, /^PATH=/m);
  assert.doesNotMatch(environment, /sk-made-up/);
  assert.match((await call("bash", {})).text, /Nothing was run/);
  await assert.rejects(call("teleport", {}), /no tool named "teleport"/);
  const denied = await call("write", { path: ".git/hooks/pre-commit", content: "true\n" });
  assert.ok(denied.isError);
  assert.match(denied.text, /denies/);
  assert.equal(world.read(at(".git/hooks/pre-commit")), undefined);

  // The proxy refuses this name unresolved, and the denial comes before the command's end.
  const slow = await call("bash", {
    command: "git ls-remote http://unlisted.invalid/x >/dev/null 2>&1; echo waiting; " +
      "until [ -e go ]; do sleep 0.05; done; echo finished",
  }, { onprogress: ({ message }) => message === "waiting" && world.write(at("go"), "") });
  assert.match(slow.text, /^waiting\nfinished\n.*unlisted\.invalid/s);

  const cancel = new AbortController();
  const holding = (name) => `flock ${name} sh -c 'echo held; sleep 600' & wait`;
  await assert.rejects(call("bash", { command: holding("tree") }, {
    signal: cancel.signal,
    onprogress: ({ message }) => message === "held" && isLocked(at("tree")) && cancel.abort(),
  }));
  assert.ok(cancel.signal.aborted);
  await eventually("the cancelled tree has gone", () => !isLocked(at("tree")));

  const started = await call("bash", { command: holding("job"), background: true });
  const job = JSON.parse(/job (\{.*?\})/.exec(started.text)[1]);
  await eventually("the job runs", async () => /held/.test((await call("job", job)).text));
  assert.ok(isLocked(at("job")));
  // A notification may cross a cancellation. Anything else is a stray line on stdout.
  assert.deepEqual(mcp.errors.filter((error) => !/progress notification/.test(error)), []);
  await client.close();
  await eventually("the job has gone", () => !isLocked(at("job")));
}

testWith(programs("git", "flock"), "the MCP client completes a task here", async () => {
  await using world = await createWorld({ form: "packed" });
  await completeTask(world, world.workspace, { flags: ["--allow", "listed.invalid"] });
});

testWith(
  programs("git", "flock", "sshd", "ssh", "ssh-keygen"),
  "the MCP client completes a task over SSH",
  async () => {
    await using world = await createWorld({ form: "packed" });
    await using box = await startSshd(world);
    const flags = [...box.flags, "--allow", "listed.invalid"];
    await completeTask(world, box.workspace, { flags, env: box.env });
    assert.ok(box.logins() > 0);
  },
);

Deno.test("the MCP client hears of shortfalls, and once of a planted hook", async () => {
  await using world = await createWorld({ form: "packed" });
  world.write(".git/hooks/pre-commit.sample", "");
  await using mcp = await connect(world, world.workspace, { flags: ["--substrate", "none"] });
  assert.match(mcp.client.getInstructions(), /^network is /m);
  const { text } = await mcp.call("bash", { command: "echo true > .git/hooks/pre-commit" });
  assert.match(text, /put back.*pre-commit \(new\)/);
  await eventually("stderr has the notice", () => mcp.stderr().includes("pre-commit (new)"));
  assert.equal((await mcp.call("bash", { command: "true" })).text, "(no output)");
});

Deno.test("mcp from source names its shortfalls, and ends with stdin", async () => {
  await using world = await createWorld();
  const { code, stdout, stderr } = await world.toolsrv(["mcp", "--substrate", "none"], {
    input: "",
  });
  assert.deepEqual({ code, stdout }, { code: 0, stdout: "" }, stderr);
  assert.match(stderr, /no control is enforced/);
  assert.match(stderr, /^toolsrv: network is /m);
});

Deno.test("mcp exits with 125 before serving when the sandbox is refused", async () => {
  await using world = await createWorld({ form: "packed" });
  const { code, stdout, stderr } = await world.toolsrv(
    ["mcp", "--substrate", "none", "--allow", "listed.invalid"],
    { input: '{"jsonrpc":"2.0","id":1,"method":"ping"}\n' },
  );
  assert.deepEqual({ code, stdout }, { code: 125, stdout: "" }, stderr);
  assert.match(stderr, /network/);
});
