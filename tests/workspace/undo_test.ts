import assert from "node:assert/strict";
import { programs, testWith } from "../support/need.ts";
import { remoteWorld } from "../support/remote_served.ts";
import { bash, servedWorld } from "../support/served.ts";
import { gate } from "../support/toolsrv.ts";
import { eventually } from "../support/world.ts";

testWith(programs("sshd", "ssh"), "diff shows a turn, and undo takes it back", async (t) => {
  await using far = await remoteWorld();
  const { served, world, remote } = far;
  for (
    const [name, folder, place] of [["here", world.workspace, served], [
      "ssh",
      remote.workspace,
      far,
    ]]
  ) {
    await t.step(name, async () => {
      const [code, notes] = [
        world.write(`${folder}/code`, "one\n"),
        world.write(`${folder}/notes`, "mine\n"),
      ];
      const session = await place.session(name);
      served.model.push(
        { calls: [{ name: "write", args: { path: "code", content: "two\n" } }] },
        bash("rm notes"),
        "done",
      );
      assert.equal(await session.turn("change things"), "idle\n");
      const diff = await session.read("diff");
      assert.match(diff, /\+\+\+ b\/code\n.*\n-one\n\+two\n/);
      assert.match(diff, /--- a\/notes\n\+\+\+ \/dev\/null\n.*\n-mine\n/);

      world.write(code, "the user's\n");
      await assert.rejects(session.write("ctl", "undo\n"), /code changed again/);
      assert.deepEqual([world.read(code), world.read(notes)], ["the user's\n", undefined]);

      world.write(code, "two\n");
      await session.write("ctl", "undo\n");
      assert.deepEqual([world.read(code), world.read(notes)], ["one\n", "mine\n"]);
      const [, kept, on] = /overwrote is in (\S+?)( on \S+)?, /.exec(await session.read("chat"));
      assert.deepEqual([world.read(`${kept}/code`), on !== undefined], ["two\n", name === "ssh"]);
      served.model.push("hello");
      await session.turn("afresh");
      assert.doesNotMatch(JSON.stringify(served.model.requests.at(-1).body), /change things/);
    });
  }
});

Deno.test("a turn that a crash cut short has a diff, and undo passes it when asked twice", async () => {
  await using served = await servedWorld();
  const { world } = served;
  const session = await served.session("crashed");
  await session.turn("!echo one > code; git init -q sub");
  await session.write("prompt", "!echo x > sub/.git/hooks/pre-push; echo two > code; sleep 600");
  await eventually("the command has written", () => world.read("code") === "two\n");
  await world.killService();
  await served.start();
  await session.read("wait");

  assert.match(await session.read("chat"), /put back.*pre-push \(new\)/);
  assert.match(await session.read("diff"), /^# turn 2 was cut short.*-one\n\+two\n/s);
  await assert.rejects(session.write("ctl", "undo"), /nothing was undone yet.*yours too/);
  assert.equal(world.read("code"), "two\n");
  await session.write("ctl", "undo");
  assert.equal(world.read("code"), "one\n");
  await session.write("ctl", "undo");
  assert.equal(world.read("code"), undefined);
});

Deno.test("undo also takes back steering that a stopped turn never got", async () => {
  await using served = await servedWorld();
  const session = await served.session("steered");
  served.model.push({ text: "so ", stall: true }, "hello");
  await session.write("prompt", "begin");
  await served.model.requested(1);
  await session.write("ctl", "steer delete the rest too");
  await session.write("ctl", "stop");
  await session.read("wait");
  await session.write("ctl", "undo");
  assert.equal(await session.turn("afresh"), "idle\n");
  assert.doesNotMatch(JSON.stringify(served.model.requests.at(-1).body), /delete the rest/);
});

Deno.test("a session's views of its work, and its neighbours", async (t) => {
  await using served = await servedWorld({ form: "packed" });
  const { world, model } = served;
  const session = await served.session("views");

  await t.step("changes has every turn, but for those undone and the user's edits", async () => {
    await session.turn("!echo 1 > a");
    world.write("mine", "the user's\n");
    await session.turn("!echo 2 >> a; echo 1 > b");
    await session.turn("!echo 1 > c");
    const { stdout } = await world.olliesrv(["write", "s/views/ctl", "undo"]);
    assert.match(stdout, /undid turn 3; files restored: 1/);
    assert.deepEqual((await session.read("changes")).match(/^\+.*/gm), [
      "+++ b/a",
      "+1",
      "+2",
      "+++ b/b",
      "+1",
    ]);
    assert.match(await session.read("diffstat"), /^M a \+1\nA b \+1\n/);
  });

  await t.step("clear leaves the turns' files undoable", async () => {
    await session.turn("!rm a");
    await session.write("ctl", "clear");
    await session.write("ctl", "undo");
    assert.deepEqual([world.read("a"), await session.read("context")], ["1\n2\n", ""]);
  });

  for (const word of ["undo force", "undo"]) {
    await t.step(`what a job does after its turn is shown, and then: ${word}`, async () => {
      const jobs = await served.session(word.replace(" ", "-"));
      world.write("victim", "kept\n");
      const job = `${gate("go")}; rm victim`;
      await jobs.turn(`!echo 1 > own; (${job}) > /dev/null 2>&1 &`);
      world.write("go", "");
      await eventually("the job has acted", () => world.read("victim") === undefined);
      assert.match(await jobs.read("diff"), /b\/own.*^# changed after the turn.*^-kept$/ms);
      await assert.rejects(jobs.write("ctl", "undo"), /nothing was undone yet.*victim/);
      const answer = await served.client.request(`s/${word.replace(" ", "-")}/ctl`, `${word}\n`);
      assert.equal(world.read("own"), undefined);
      assert.equal(world.read("victim"), word === "undo" ? undefined : "kept\n");
      assert.equal(/in part.*victim/.test(answer), word === "undo");
    });
  }

  await t.step("once its jobs have been ended, the user's edits are no turn's", async () => {
    await world.olliesrv(["ask", "--name", "ended", "!echo 1 > own; sleep 600 > /dev/null 2>&1 &"]);
    world.write("mine", "later\n");
    await served.at("ended").write("ctl", "undo");
    assert.deepEqual([world.read("own"), world.read("mine")], [undefined, "later\n"]);
  });

  await t.step("a refused undo names the other session", async () => {
    const other = await served.session("other");
    await other.write("prompt", `!: > started; ${gate("done")}`);
    await eventually("the other session runs", () => world.read("started") !== undefined);
    await session.turn("!echo 1 > whose; : > done");
    await other.read("wait");
    await assert.rejects(session.write("ctl", "undo"), /the session other was at work too/);
    await session.write("ctl", "undo force");
    assert.equal(world.read("whose"), undefined);
  });

  await t.step("a fork of a session that publishes a port starts", async () => {
    const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    listener.close();
    world.write(
      `${world.config}/sandbox/port.yaml`,
      `ports: { publish: [${listener.addr.port}] }\n`,
    );
    const first = await served.session("first", "policy=port");
    assert.equal(await first.turn("!true"), "idle\n");
    await first.write("ctl", "fork second");
    assert.equal(await served.at("second").turn("!true"), "idle\n");
  });

  await t.step("text from stdin, and a Markdown image anywhere, go to the model", async () => {
    world.write("build/kept", "");
    const image = "![shot][1]\nIt fails after `rm -r build`";
    for (
      const [args, input] of [[["-"], image], [[], "!rm -r build"], [[], "/kill"], [[image]]]
    ) {
      model.push("seen");
      assert.equal((await world.olliesrv(["ask", ...args], { input })).stdout, "seen\n");
      assert.ok(model.requests.at(-1).body.messages.at(-1).content.includes(input ?? image));
    }
    assert.equal(world.read("build/kept"), "");
  });

  await t.step("a new session begins its checkpoint before any prompt", async () => {
    world.write(`${world.root}/early/file`, "saved ahead of time");
    await served.client.writeFile("s/new", `cwd=${world.root}/early name=early\n`);
    const search = ["grep", "-rq", "saved ahead", `${world.data}/workspaces`];
    await eventually("it is stored", async () => (await world.runCommand(search)).code === 0);
  });
});
