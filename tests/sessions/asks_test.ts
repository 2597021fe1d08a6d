import assert from "node:assert/strict";
import { attended } from "../support/attended.ts";
import { programs, testWith } from "../support/need.ts";
import {
  SITE_ADDRESS,
  SITE_NAME,
  startCompanyProxy,
  startSite,
} from "../support/network_servers.ts";
import { processesWith, uniqueSleep } from "../support/processes.ts";
import { remoteWorld } from "../support/remote_served.ts";
import { bash, call, servedWorld } from "../support/served.ts";
import { needsSshd } from "../support/sshd.ts";

const NEEDS = programs("curl", "git", "openssl");
const request = (kind, target, reason = "to go on") =>
  call("request_access", { kind, target, reason });

testWith(NEEDS, "grants in mid-conversation", async (t) => {
  await using site = await startSite({ tls: false });
  using company = await startCompanyProxy(site.port);
  await using served = await servedWorld({
    form: "packed",
    user: "ordinary",
    env: { HTTP_PROXY: company.url, NO_PROXY: "127.0.0.1" },
  });
  const { world, model } = served;
  const host = `${SITE_ADDRESS}:${site.port}`;
  const get = `curl -sS http://${host}/hello`;
  const inHome = (path, text = "text\n") => world.write(`${world.home}/${path}`, text);
  const lastResult = () => model.requests.at(-1).body.messages.at(-1).content;
  const spec = inHome("notes/spec.md", "the spec\n");

  await t.step("a refused connection waits, and goes on after a yes", async () => {
    const session = await served.session("yes");
    const [{ id: _, ...question }] = await attended(served, "yes", `!${get}`, "yes");
    assert.deepEqual(question, {
      kind: "host",
      target: host,
      reason: `a tool is connecting to ${host}`,
    });
    assert.equal(await session.read("reply"), "hello\n");
    assert.doesNotMatch(await session.read("chat"), /refused/);
  });

  await t.step(
    "so does one that knows of no proxy, whose name is looked up only then",
    async () => {
      const session = await served.session("direct");
      await attended(served, "direct", "!curl -sS --noproxy '*' http://other.test/hello", "no");
      assert.deepEqual(company.asked, []);
      await attended(served, "direct", `!curl -sS --noproxy '*' http://${SITE_NAME}/hello`, "yes");
      assert.equal(await session.read("reply"), "hello\n");
    },
  );

  await t.step("a no holds for the turn, so that retries do not ask again", async () => {
    const session = await served.session("no");
    await attended(served, "no", `!${get}; ${get}`, "no");
    assert.match(await session.read("reply"), /^(ollie: the sandbox refused .*\n){2}$/);
    await assert.rejects(session.write("ctl", "answer 1 yes\n"), /no question 1 is open/);
    await assert.rejects(session.write("ctl", "answer 1 maybe\n"), /answer ID yes/);
  });

  await t.step("a read shows the real path, ends no job, and outlasts a restart", async () => {
    const [session, mark] = [await served.session("read"), uniqueSleep()];
    await world.runCommand(["ln", "-s", spec, `${world.home}/link`]);
    await session.turn(`!sleep ${mark} > /dev/null 2>&1 &`);
    model.push(
      request("read", "~/link", "see\n\x1b[2Jit"),
      call("read", { path: "~/notes/spec.md" }),
      "done",
    );
    const [{ kind, target, reason }] = await attended(served, "read", "go", "yes");
    assert.deepEqual([kind, target, reason], ["read", spec, "see \x1b[2Jit"]);
    assert.match(lastResult(), /the spec/);
    assert.deepEqual(JSON.parse(await session.read("request")).policy.read, [spec]);
    assert.equal(processesWith(`sleep\0${mark}`).length, 1);
    await session.turn(`!echo x > ${spec}`);
    assert.equal(world.read(spec), "the spec\n");
    await world.killService("SIGTERM");
    await served.start();
    await served.at("read").turn(`!cat ${spec}`);
    assert.equal(await served.at("read").read("reply"), "the spec\n");
  });

  await t.step("a granted file follows an editor's save, and its loss stops nothing", async () => {
    const session = await served.session("saved");
    const path = inHome("draft.md", "one\n");
    await session.write("ctl", "grant read ~/draft.md\n");
    await session.turn("!cat ~/draft.md");
    Deno.renameSync(inHome("new.md", "two\n"), path);
    await session.turn("!cat ~/draft.md");
    assert.equal(await session.read("reply"), "two\n");
    Deno.removeSync(path);
    await session.write("ctl", "endjobs\n");
    assert.equal(await session.turn("!true"), "idle\n");
  });

  await t.step("a write that is granted during a turn is undone with it", async () => {
    const [session, path] = [await served.session("write"), inHome("lib/file", "old\n")];
    model.push(
      bash("echo 1 > own"),
      request("write", "~/lib"),
      bash("echo new > ~/lib/file"),
      "done",
    );
    await attended(served, "write", "go", "yes");
    assert.equal(world.read(path), "new\n");
    await session.write("ctl", "undo");
    assert.deepEqual([world.read(path), world.read("own")], ["old\n", undefined]);
  });

  await t.step("a subagent's question comes to its parent, which gets the grant too", async () => {
    const session = await served.session("parent");
    model.push(call("task", { prompt: "fetch it" }), bash(get), "fetched", "done");
    const [{ subagent }] = await attended(served, "parent", "go", "yes");
    assert.match(subagent, /^parent__/);
    assert.match(await served.at(subagent).read("chat"), /hello/);
    await session.turn(`!${get}`);
    assert.equal(await session.read("reply"), "hello\n");
  });

  await t.step("the home, and what holds credentials, is never offered", async () => {
    const session = await served.session("secrets");
    for (const path of [".ssh/config", "other/.env", ".bashrc", ".tool/state"]) inHome(path);
    await world.runCommand(["ln", "-s", `${world.home}/.ssh/config`, "harmless"]);
    for (const name of ["netrc", "vimrc", "logins"]) inHome(`dotfiles/${name}`);
    await world.runCommand([
      "sh",
      "-c",
      "cd; ln -s dotfiles/logins .pgpass; ln -s dotfiles/vimrc .vimrc; git init -q third",
    ]);
    const refused = [
      ["read", "~/dotfiles/netrc"],
      ["read", "~/dotfiles/logins"],
      ["write", "~/dotfiles/vimrc"],
      ["write", "~/third/.git/hooks"],
      ["read", "~"],
      ["read", "/"],
      ["read", "harmless"],
      ["read", "~/other"],
      [
        "write",
        "~/.tool",
      ],
      ["write", ".git/hooks"],
    ];
    await world.runCommand(["git", "init", "-q"]);
    for (const [kind, target] of refused) {
      model.push(request(kind, target), "done");
      await attended(served, "secrets", "go");
      assert.match(lastResult(), /^Not put to the user|cannot be granted/, target);
    }
    assert.match(
      await session.read("chat"),
      /not offered, since it takes in \S+other\/.env.*send \/grant read/,
    );
    await session.turn("!ls -A ~");
    assert.doesNotMatch(await session.read("reply"), /ssh|other|dotfiles/);
    await session.write("ctl", "grant read ~/other\n");
    await session.turn("!cat ~/other/.env");
    assert.equal(await session.read("reply"), "text\n");
  });

  await t.step("grant refuses what a policy could not have, and journals nothing", async () => {
    const session = await served.session("bad");
    const refusals = {
      [`read ${world.data}`]: /Ollie's own files/,
      "read /proc/1": /cannot be granted/,
      "write ~/absent": /does not exist; for a new file, name its folder/,
      "read ~/*.md": /patterns are not expanded/,
      "run /bin": /grant read PATH/,
    };
    for (const [words, cause] of Object.entries(refusals)) {
      await assert.rejects(session.write("ctl", `grant ${words}\n`), cause);
    }
    assert.deepEqual(JSON.parse(await session.read("request")).policy, {});
  });

  await t.step("a headless run never waits, and prints the flags", async () => {
    model.push(bash(get), request("read", spec), "done");
    const { stderr } = await world.olliesrv(["ask", "--name", "script", "go"]);
    assert.match(stderr, RegExp(`--session script --allow ${host} --read ${spec} PROMPT`));
    const again = await world.olliesrv([
      "ask",
      "--session",
      "script",
      "--read",
      "../home/notes",
      `!cat ${spec}`,
    ]);
    assert.equal(again.stdout, "the spec\n");
  });

  await t.step("a script may close asks before it answers", async () => {
    const session = await served.session("closes");
    const reading = session.read("asks");
    await session.turn("!true");
    await session.write("prompt", `!${get}`);
    await session.write("ctl", `answer ${JSON.parse(await reading).id} yes\n`);
    await session.read("wait");
    assert.equal(await session.read("reply"), "hello\n");
  });

  await t.step("a reader that follows asks gets each question once", async () => {
    const session = await served.session("follows");
    using asks = served.client.file(["s", "follows", "asks"]);
    await asks.ready;
    await session.write("prompt", `!${get}; curl -s http://${SITE_ADDRESS}:9`);
    let offset = 0;
    for (const target of [host, `${SITE_ADDRESS}:9`]) {
      const data = await asks.read(offset);
      assert.equal((await asks.read(offset += data.length)).length, 0);
      const question = JSON.parse(new TextDecoder().decode(data));
      assert.equal(question.target, target);
      await session.write("ctl", `answer ${question.id} no\n`);
    }
  });

  await t.step("always is kept for the workspace, in a file that the user edits", async () => {
    const file = world.write(
      `${world.config}/grants.yaml`,
      "\ufeff# mine\r\n/elsewhere:\r\n  allow: [a.test]\r\n",
    );
    await served.session("always");
    model.push(bash(get), request("read", spec), "done");
    await attended(served, "always", "go", "always", "always");
    assert.match(world.read(file), /# mine.*a\.test/s);
    const later = (...flags) => world.olliesrv(["ask", ...flags, `!cat ${spec}; ${get}`]);
    assert.equal((await later()).stdout, "the spec\nhello\n");
    assert.match((await later("--substrate", "linux/landlock")).stderr, /stay refused/);
    assert.doesNotMatch((await later("--cwd", `${world.home}/lib`)).stdout, /^(the spec|hello)/m);
    world.write(file, world.read(file).replace(/.*spec.md\n/, ""));
    assert.doesNotMatch((await later()).stdout, /the spec/);
    world.write(file, `${world.workspace}: { alow: [a.test] }\n`);
    assert.match((await later()).stderr, /grants\.yaml: .*alow/);
  });
});

testWith([NEEDS, needsSshd()], "questions and subfolders work over ssh", async () => {
  await using site = await startSite({ tls: false });
  await using far = await remoteWorld();
  const { served, world, remote } = far;
  const spec = world.write(`${remote.home}/notes/spec.md`, "the spec\n");
  const session = await far.session("far");
  served.model.push(
    request("read", "~/notes/spec.md"),
    bash(`cat ${spec}; curl -sS http://${SITE_ADDRESS}:${site.port}/hello`),
    "done",
  );
  const asked = await attended(served, "far", "go", "yes", "yes");
  assert.deepEqual(asked.map(({ kind }) => kind), ["read", "host"]);
  assert.match(await session.read("chat"), /the spec\n +hello/);

  world.write(`${remote.workspace}/sub/file`, "");
  await world.runCommand(["sh", "-c", "git init -q; git add ."], { cwd: remote.workspace });
  const { stdout } = await world.olliesrv(["ask", ...remote.flags, "!pwd; git ls-files"], {
    cwd: `${remote.workspace}/sub`,
    env: remote.env,
  });
  assert.equal(stdout, `${remote.workspace}/sub\nfile\n`);
});
