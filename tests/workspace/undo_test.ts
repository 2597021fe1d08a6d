import assert from "node:assert/strict";
import { programs, testWith } from "../support/need.ts";
import { remoteWorld } from "../support/remote_served.ts";
import { bash, servedWorld } from "../support/served.ts";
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
