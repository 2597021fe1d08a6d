import assert from "node:assert/strict";
import { testWith } from "../support/need.ts";
import { descendantsOf, processes, uniqueSleep } from "../support/processes.ts";
import { remoteWorld } from "../support/remote_served.ts";
import { jsonLines } from "../support/served.ts";
import { needsSshd } from "../support/sshd.ts";
import { eventually } from "../support/world.ts";

const COUNTED = Array.from({ length: 20 }, (_, index) => `${index + 1}\n`).join("");
const count = (file) => `!echo ran >> ${file}; for n in $(seq 20); do echo $n; sleep 0.5; done`;

testWith(needsSshd(), "a remote command and a failing link", async (t) => {
  await using far = await remoteWorld();
  const { world, remote, relay } = far;
  const farFile = (name) => world.read(`${remote.workspace}/${name}`);
  const says = (session, pattern) =>
    eventually(`chat has ${pattern}`, async () => pattern.test(await session.read("chat")));
  const results = async (session) =>
    jsonLines(await session.events())
      .filter(({ type }) => type === "result").map(({ text }) => text);
  const running = (mark) => processes().some(({ command }) => command === `sleep ${mark}`);
  async function sleeper(name) {
    const session = await far.session(name);
    const mark = uniqueSleep();
    await session.write("prompt", `!sleep ${mark}`);
    await eventually("it sleeps", () => running(mark));
    return { session, mark };
  }

  await t.step("killing ssh during 10 s gives the whole output, and it ran once", async () => {
    const asked = far.ask([...remote.flags, "--cwd", "work", count("first")]);
    await eventually("it runs", () => farFile("first"));
    const ssh = descendantsOf(world.servicePid()).find(({ command }) => /\bssh -F/.test(command));
    Deno.kill(ssh.pid, "SIGKILL");
    const { code, stdout, stderr } = await asked;
    assert.deepEqual([code, stdout, farFile("first")], [0, COUNTED, "ran\n"], stderr);
    assert.match(stderr, /lost the link to box[^]*the link to box is back/);
  });

  await t.step(
    "a restart waits for the host, takes the result, and sends an owed stop",
    async () => {
      const session = await far.session("restarted");
      await session.write("prompt", count("second"));
      const stopped = await sleeper("stopped");
      const ended = await sleeper("ended");
      await eventually("it runs", () => farFile("second"));
      relay.cut();
      await says(stopped.session, /lost the link/);
      await stopped.session.write("ctl", "stop\n");
      assert.equal(await stopped.session.read("wait"), "idle\n");
      assert.match((await results(stopped.session))[0], /may still be running/);
      await ended.session.write("ctl", "kill\n");

      await far.restart("SIGKILL");
      const before = (await session.read("chat")).length;
      await far.restart("SIGTERM");
      await eventually("it tries again", async () => (await session.read("chat")).length > before);
      assert.deepEqual(await results(session), []);
      assert(running(stopped.mark));
      relay.mend();
      await session.read("wait");
      assert.deepEqual([await results(session), farFile("second")], [[COUNTED], "ran\n"]);
      const { outcome, exitCode, reply } = jsonLines(await session.events()).findLast(({ type }) =>
        type === "end"
      );
      assert.deepEqual([outcome, exitCode, reply], ["done", 0, COUNTED]);
      await says(stopped.session, /the stop has reached box/);
      assert(!running(stopped.mark));
    },
  );

  await t.step("an ended session's command is killed once the link is back", async () => {
    const { session, mark } = await sleeper("late");
    relay.cut();
    await says(session, /still trying to reach box/);
    await session.write("ctl", "kill\n");
    assert(running(mark));
    relay.mend();
    await eventually("it is killed", () => !running(mark));
  });

  await t.step("a refused login ends the wait with its cause", async () => {
    const { session, mark } = await sleeper("refused");
    remote.useKey("stranger");
    relay.cut();
    relay.mend();
    assert.match(await session.read("wait"), /^error: .*outcome unknown.*(login|denied)/i);
    assert(running(mark));
  });
});
