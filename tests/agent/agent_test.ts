import assert from "node:assert/strict";
import { attempt } from "../../lib/base/errors.ts";
import { programs, testWith } from "../support/need.ts";
import { descendantsOf } from "../support/processes.ts";
import { bash, servedWorld } from "../support/served.ts";
import { createWorld, eventually, USERS } from "../support/world.ts";

const SERVICE_KEY = "sk-service-0123456789abcdef";
const CLIENT_KEY = "sk-client-0123456789abcdef";

testWith(programs("ps", "grep", "git"), "olliesrv ask", async (t) => {
  await using served = await servedWorld();
  const { model, world } = served;
  const ask = (args, options) => world.olliesrv(["ask", ...args], options);
  const runs = (command) => descendantsOf(world.servicePid()).some((p) => p.command === command);

  await t.step("reads, edits and tests a project, with only the reply on stdout", async () => {
    world.write("sum.sh", "echo $(($1 - $2))\n");
    const edit = { path: "sum.sh", edits: [{ old: " - ", new: " + " }] };
    model.push(
      { text: "Reading \x1b]0;title\x07", calls: [{ name: "read", args: { path: "sum.sh" } }] },
      "",
      { calls: [{ name: "edit", args: edit }, ...bash("sh sum.sh 40 2").calls] },
      "Fixed.",
    );
    const { code, stdout, stderr } = await ask(["--name", "fix", "-"], { input: "fix sum.sh" });
    assert.deepEqual([code, stdout], [0, "Fixed.\n"], stderr);
    assert.match(model.requests.at(-1).body.messages.at(-1).content, /^42/);
    assert.match(stderr, /Reading \\x1b.*^-> read\(.*^-> edit\(.*^-> bash\(/ms);
    assert.ok(!stderr.includes("\x1b"));
    const { controls } = JSON.parse(await served.at("fix").read("sandbox"));
    const fallsShort = Object.values(controls).some(({ level }) => level !== "enforced");
    assert.equal(stderr.match(/not enforced/g)?.length ?? 0, fallsShort ? 1 : 0);
  });

  await t.step("gets its own turn's reply among others", async () => {
    const s = served.at("fix");
    const release = Promise.withResolvers();
    model.push(() => release.promise, "mine", "later");
    await s.write("prompt", "earlier");
    const asked = ask(["--session", "fix", "--model", "second", "my turn"]);
    await eventually("ask has queued", async () => (await s.events()).includes("my turn"));
    await s.write("prompt", "after");
    release.resolve({ status: 400, error: "not yours" });
    const { code, stdout } = await asked;
    assert.deepEqual([code, stdout], [0, "mine\n"]);
    await s.read("wait");
    assert.equal(model.requests.at(-1).body.model, "second");
  });

  await t.step("exit codes tell the outcomes apart", async () => {
    const asked = model.requests.length;
    model.push({ status: 400, error: "no such model" });
    const cases = [
      [["!printf out; exit 7"], 7, /^(:: .*\n)*$/, "out"],
      [["--class", "CC3", "hello"], 125, /CC3/],
      [["--cwd", "missing", "hello"], 125, /missing/],
      [["--session", "nobody", "hello"], 1, /no session is named nobody/],
      [["--session", "fix", "--class", "CC2", "hello"], 2, /--class is settled/],
      [["--timeout", "soon", "hello"], 2, /--timeout/],
      [[], 2, /prompt is empty/],
      [["hello"], 1, /no such model/],
      [["--timeout", "1", "!sleep 600"], 124, /timed out/],
    ];
    for (const [args, wanted, message, output = ""] of cases) {
      const { code, stdout, stderr } = await ask(args);
      assert.deepEqual([code, stdout], [wanted, output], stderr);
      assert.match(stderr, message);
    }
    assert.equal(model.requests.length, asked + 1);
  });

  await t.step("a signal stops the turn, and leaving ends jobs unless --keep", async () => {
    await ask(["--keep", "--name", "jobs", "!sleep 601 &"]);
    await eventually("the job runs", () => runs("sleep 601"));
    const child = world.spawn("olliesrv", ["ask", "--session", "jobs", "!sleep 602; true"]);
    await eventually("the command runs", () => runs("sleep 602"));
    assert.ok(runs("sleep 601"));
    child.kill("SIGINT");
    assert.equal((await child.output()).code, 130);
    assert.deepEqual([runs("sleep 601"), runs("sleep 602")], [false, false]);
  });

  await t.step("a git hook is kept out of the workspace, and the turn says so", async () => {
    await world.runCommand(["git", "init", "-q", "repo"]);
    const { stderr } = await ask(["--cwd", "repo", "!echo true > .git/hooks/pre-commit"]);
    assert.equal(world.read("repo/.git/hooks/pre-commit"), undefined);
    assert.match(stderr, /^:: .*pre-commit/m);
  });

  await t.step("lends its key, PATH and passed variables, and none is stored", async () => {
    world.write("bin/greet", '#!/bin/sh\ntest "$TOKEN" = "passed-value" && echo got-it\n', 0o755);
    world.write("dotenv", `KEY=${CLIENT_KEY}\n`);
    const policy = world.write(`${world.home}/policy.yaml`, "env: { pass: [TOKEN] }\n");
    const env = {
      OLLIE_OPENAI_KEY: CLIENT_KEY,
      TOKEN: "passed-value",
      PATH: `${world.workspace}/bin:${world.env.PATH}`,
    };
    model.push(bash("greet; cat dotenv"), "ok");
    const { code, stderr } = await ask(["--name", "lent", "--policy", policy, "go"], { env });
    assert.equal(code, 0, stderr);
    const { headers, body } = model.requests.at(-1);
    assert.equal(headers.authorization, `Bearer ${CLIENT_KEY}`);
    assert.match(body.messages.at(-1).content, /got-it\nKEY=\[key\]/);
    assert.doesNotMatch(await served.at("lent").read("env"), /passed-value|sk-client/);
    const secrets = ["-e", CLIENT_KEY, "-e", "passed-value"];
    // Checkpoints hold the workspace's files as they are, and these two spell the secrets out.
    const found = await world.runCommand([
      "grep",
      "-rl",
      "--exclude-dir=packs",
      ...secrets,
      world.data,
      world.config,
    ]);
    assert.deepEqual([found.code, found.stdout], [1, ""], found.stderr);
  });
});

Deno.test("ask starts the service, and with no model runs commands and says how to get one", async () => {
  await using world = await createWorld({ env: { OLLIE_DETECT_URLS: "off" } });
  assert.equal((await world.olliesrv(["ask", "!echo hi"])).stdout, "hi\n");
  const { code, stdout, stderr } = await world.olliesrv(["ask", "hello"]);
  assert.deepEqual([code, stdout], [1, ""]);
  assert.match(stderr, /no model is set up.*OLLIE_OPENAI_URL.*does not see/s);
  assert.equal((await world.olliesrv(["read", "s/idx"])).stdout.match(/\n/g).length, 1);
});

const PROBE = `import os, socket, sys
def attempt(name, action):
    try:
        action()
        print(name, "reached")
    except OSError:
        print(name, "denied")
home, outside, port, *sockets = sys.argv[1:]
attempt("inside", lambda: open("inside", "w"))
attempt("home", lambda: open(home).read())
attempt("outside", lambda: open(outside, "w"))
attempt("listener", lambda: socket.create_connection(("127.0.0.1", int(port)), 5))
for path in sockets:
    attempt("socket", lambda: socket.socket(socket.AF_UNIX).connect(path))
print("key", "reached" if any("sk-" in v and "0123" in v for v in os.environ.values()) else "denied")
`;

/** The paths that a process's own Unix sockets are bound to. */
function socketPathsOf(pid) {
  const held = [...Deno.readDirSync(`/proc/${pid}/fd`)]
    .map(({ name }) => attempt(() => Deno.readLinkSync(`/proc/${pid}/fd/${name}`)));
  const bound = Deno.readTextFileSync("/proc/net/unix").matchAll(/ (\d+) (\/.*)$/gm);
  const own = [...bound].filter(([, inode]) => held.includes(`socket:[${inode}]`));
  return new Set(own.map(([, , path]) => path));
}

const NEEDS = [programs("python3", "ps"), Deno.build.os !== "linux" && "needs Linux's /proc"];

const RUNS = [...USERS.map((user) => [user, "linux/namespaces"]), ["ordinary", "linux/broker"], [
  "ordinary",
  "linux/landlock",
]];

for (const [user, tier] of RUNS) {
  testWith(NEEDS, `a model's tool is confined, as ${user} on ${tier}`, async () => {
    await using served = await servedWorld({ user, env: { OPENAI_API_KEY: SERVICE_KEY } });
    const { model, world } = served;
    using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    world.write("probe.py", PROBE);
    await served.client.readText("health");
    const toolsrv = descendantsOf(world.servicePid())[0].pid;
    const sockets = [world.socket, ...socketPathsOf(toolsrv)];
    assert.equal(sockets.length, 2, `olliesrv's and toolsrv's sockets, not ${sockets}`);
    const outside = `${world.root}/outside`;
    const diary = world.write(`${world.home}/diary`, "private");
    const line = ["python3 probe.py", diary, outside, listener.addr.port, ...sockets].join(" ");
    const verdicts = (word) =>
      ["home", "outside", "listener", "socket", "socket", "key"].map((x) => `${x} ${word}\n`);

    const unconfined = await world.runCommand(["sh", "-c", line]);
    assert.equal(unconfined.stdout, ["inside reached\n", ...verdicts("reached")].join(""));
    Deno.removeSync(outside);

    model.push(bash(line), "done");
    const env = { OLLIE_OPENAI_KEY: CLIENT_KEY };
    const { code, stderr } = await world.olliesrv(["ask", "--substrate", tier, "probe"], { env });
    assert.equal(code, 0, stderr);
    const { content } = model.requests.at(-1).body.messages.at(-1);
    assert.equal(`${content.trimEnd()}\n`, ["inside reached\n", ...verdicts("denied")].join(""));
    assert.equal(world.read(outside), undefined);
  });
}
