import assert from "node:assert/strict";
import { programs, stepWith, testWith } from "../support/need.ts";
import { bash, jsonLines, servedWorld } from "../support/served.ts";
import { needsFreezer } from "../support/this_host.ts";
import { eventually } from "../support/world.ts";

const NEEDS = [programs("git", "curl"), Deno.build.os !== "linux" && "needs Linux's tiers"];

testWith(NEEDS, "denials, and what allows them", async (t) => {
  await using served = await servedWorld();
  const { model, world } = served;
  await using site = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response("<p>served</p>", { headers: { "content-type": "text/html" } }),
  );
  const host = `127.0.0.1:${site.addr.port}`;
  const fetchSite = `curl -fsS --noproxy '' http://${host}/`;
  const ask = (args, options) => world.olliesrv(["ask", ...args], options);
  const lastMessage = () => model.requests.at(-1).body.messages.at(-1).content;
  const denialsOf = async (s) =>
    jsonLines(await s.events())
      .filter(({ type }) => type === "denial");
  await world.runCommand(["git", "init", "-q"]);

  await t.step("a refused host reaches all, and allowing it outlasts a restart", async () => {
    model.push(bash(fetchSite), "blocked");
    const { stderr } = await ask(["--name", "net", "fetch"]);
    assert.match(lastMessage(), /the sandbox refused 127/);
    assert.match(stderr, new RegExp(`olliesrv ask --session net --allow '?${host}'? PROMPT`));
    assert.equal((await denialsOf(served.at("net")))[0].allow, host);
    assert.match(await served.at("net").read("chat"), /^:: the sandbox refused/m);

    model.push(bash(fetchSite), "fetched");
    await ask(["--session", "net", "--allow", host, "again"]);
    assert.match(lastMessage(), /served/);
    const { messages } = model.requests.at(-1).body;
    assert.deepEqual(messages[0], model.requests[0].body.messages[0]);
    assert.ok(messages.some(({ content }) => content?.includes(`Network: only ${host}`)));
    await world.killService("SIGTERM");
    await served.start();
    assert.match((await ask(["--session", "net", `!${fetchSite}`])).stdout, /served/);
  });

  await t.step("allow during a call is told to the model after its result", async () => {
    const s = await served.session("mid");
    model.push(bash(`touch began; until [ -e go ]; do sleep 0.02; done; ${fetchSite}`), "ok");
    await s.write("prompt", "fetch");
    await eventually("the call runs", () => world.read("began") !== undefined);
    await s.write("ctl", `allow ${host}\n`);
    world.write("go", "");
    await s.read("wait");
    assert.match(model.requests.at(-1).body.messages.at(-2).content, /served/);
    assert.match(lastMessage(), /Network: only 127/);
    await assert.rejects(s.write("ctl", "allow http://x/\n"), /leave out scheme/);
  });

  await stepWith(t, needsFreezer(), "freeze holds a command until thaw", async () => {
    const s = served.at("mid");
    await s.write("ctl", "freeze\n");
    await s.write("prompt", "!touch thawed");
    await s.reaches("calling: bash");
    await ask(["!true"]);
    assert.equal(world.read("thawed"), undefined);
    await s.write("ctl", "thaw\n");
    await s.read("wait");
    assert.equal(world.read("thawed"), "");
    await s.write("ctl", "thaw\n");
    assert.equal((await s.read("chat")).match(/^:: thawed$/gm).length, 1);
  });

  await t.step("guesses are marked, and say nothing of what the home holds", async () => {
    const s = await served.session("guess");
    let seen = 0;
    const guessed = async (command) => {
      await s.turn(`!${command}`);
      const fresh = (await denialsOf(s)).slice(seen);
      seen += fresh.length;
      return fresh.map(({ text }) => text).join("\n");
    };
    const present = await guessed(`cat ${world.write(`${world.home}/here`, "x")}`);
    assert.match(present, /^a guess: .*home directory.*pass --read /);
    assert.equal(await guessed(`cat ${world.home}/gone`), present.replaceAll("/here", "/gone"));
    assert.match(await guessed("git config a.b c"), /^a guess: .*\.git\/config.*--global/);
    assert.match(await guessed(`touch ${world.root}/x`), /^a guess: .*pass --write /);
    assert.match(await guessed("echo getaddrinfo EAI_AGAIN x; false"), /^a guess: .*proxy/);
    world.write("data", "x");
    assert.equal(await guessed("cat missing /no/such /tmp/none /etc/none; ./data; nocmd"), "");

    model.push({ calls: [{ name: "write", args: { path: ".git/config", content: "" } }] }, "no");
    await s.turn("write it");
    assert.match(lastMessage(), /the sandbox denies writing .*To allow it/);
    assert.match((await denialsOf(s)).at(-1).text, /^the sandbox denies writing/);
  });

  await t.step("a tier with no proxy refuses allow, and the session lives on", async () => {
    const s = await served.session("weak", "substrate=linux/landlock");
    await assert.rejects(s.write("ctl", `allow ${host}\n`), /--accept network/);
    assert.equal(await s.turn(`!${fetchSite}`), "idle\n");
    assert.match((await denialsOf(s))[0].text, /^a guess: .*--accept network/);
  });

  await t.step("a note is given once, and lent variables reach the sandbox", async () => {
    const policy = world.write(`${world.home}/p.yaml`, "protect: [absent]\nnetwork: open\n");
    const env = { TZ: "Asia/Tokyo", HTTPS_PROXY: `http://me:hunter2@${host}` };
    const first = await ask(["--name", "n", "--policy", policy, "!echo $TZ $HTTPS_PROXY"], { env });
    assert.match(first.stderr, /absent does not exist/);
    assert.equal(first.stdout, `Asia/Tokyo http://[key]${host}\n`);
    assert.doesNotMatch(world.read(served.journal("n")), /hunter2/);
    assert.doesNotMatch((await ask(["--session", "n", "!true"])).stderr, /absent/);
  });

  await t.step("an ask that could not begin leaves no session", async () => {
    for (const args of [["--cwd", "missing"], ["--class", "CC3"]]) {
      const { code, stderr } = await ask(["--name", "never", ...args, "hello"]);
      assert.equal(code, 125, stderr);
      assert.doesNotMatch(stderr + await served.client.readText("s/idx"), /^never|to continue/m);
    }
    const { stderr } = await world.olliesrv(["write", "s/new", "name=x"]);
    assert.match(stderr, /Invalid argument: cwd is required/);
  });

  await t.step("a web page in place of a model points at the URL", async () => {
    const env = { OLLIE_OPENAI_URL: `http://${host}`, OLLIE_MODEL: "any" };
    assert.match((await ask(["hello"], { env })).stderr, /a web page.*Check the URL/);
  });
});
