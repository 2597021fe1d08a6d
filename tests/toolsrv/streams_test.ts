import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { Client } from "../../lib/9p/client/client.ts";
import { settlesWithin } from "../../lib/base/waiting.ts";
import { WorkspaceMissing } from "../../lib/policy/controls.ts";
import { SandboxLost } from "../../lib/protocol/errors.ts";
import { programs, stepWith, testWith } from "../support/need.ts";
import { childrenOf, sleeper } from "../support/processes.ts";
import { needsFreezer } from "../support/this_host.ts";
import { ALL, bytes, NOW, startToolsrv, text } from "../support/toolsrv.ts";
import { createWorld, eventually } from "../support/world.ts";

const MiB = 1024 * 1024;
const sh = (script) => ["sh", "-c", script];

const NO_FREEZER = needsFreezer();

function collector() {
  const chunks = { stdout: [], stderr: [] };
  const sink = (data, stream) => void chunks[stream].push(data);
  return { sink, all: (stream = "stdout") => Buffer.concat(chunks[stream]) };
}

testWith(programs("ps"), "toolsrv's streams and live changes", async (t) => {
  await using world = await createWorld();
  await using server = await startToolsrv(world);
  const open = (key, policy = {}, cwd = world.workspace) =>
    server.host.sandbox(key, { cwd, policy }, () => ({ env: {}, privatePaths: [] }));
  const space = open("main");
  const run = (command, where = space, more = {}) =>
    where.exec(crypto.randomUUID(), { command, ...more }, ALL);

  await t.step("allow and thaw start no sandbox, and a missing folder has its class", async () => {
    await open("none").allow("127.0.0.1:1");
    await space.thaw();
    await assert.rejects(space.allow("http://x/"), /HOST:PORT/);
    assert.deepEqual(childrenOf(server.pid()), []);
    const missing = open("missing", {}, `${world.root}/none`);
    await assert.rejects(missing.describe(), WorkspaceMissing);
    await assert.rejects(missing.spawn({ argv: ["true"] }, () => {}), WorkspaceMissing);
  });

  await t.step("an allowlist grows in place, and shrinks by a rebuild", async () => {
    const listing = (...allow) => open("net", { network: { allow }, accept: ["network"] });
    const first = listing("a.test");
    await run("echo kept > $TMPDIR/mark", first);
    await first.allow("b.test");
    const grown = listing("a.test", "b.test", "c.test");
    const { output, notices } = await run("cat $TMPDIR/mark", grown);
    assert.deepEqual([text(output), notices], ["kept\n", []]);
    assert.deepEqual((await grown.describe()).report.network.allow, [
      "a.test",
      "b.test",
      "c.test",
    ]);
    assert.match((await run("true", listing("a.test"))).notices[0], /rebuilt/);
    await first.stop();
  });

  await t.step("without a proxy, allow fails and changes nothing", async () => {
    const request = { cwd: world.workspace, policy: {}, substrate: "linux/landlock" };
    const bare = server.host.sandbox("bare", request, () => ({ env: {}, privatePaths: [] }));
    await bare.describe();
    await assert.rejects(bare.allow("a.test"), /no proxy/);
    assert.equal((await bare.describe()).report.network, "off");
    await bare.stop();
  });

  await t.step("a piped process is exact, and held back by a slow reader", async () => {
    const { sink, all } = collector();
    const gate = Promise.withResolvers();
    const slow = (data, stream) => gate.promise.then(() => sink(data, stream));
    const session = await space.spawn({ argv: sh("cat; echo e >&2; exit 5"), stdin: true }, slow);
    const input = randomBytes(32 * MiB);
    const written = session.write(input);
    session.endInput();
    assert.equal(await settlesWithin(written, 400), false);
    gate.resolve();
    assert.equal(await session.exited, 5);
    assert(all().equals(input));
    assert.equal(`${all("stderr")}`, "e\n");
  });

  await t.step("a signal overtakes input that nobody reads", async () => {
    const session = await space.spawn({ argv: ["sleep", "600"], stdin: true }, () => {});
    assert.equal(await settlesWithin(session.write(new Uint8Array(16 * MiB)), 100), false);
    session.signal("SIGTERM");
    assert.equal(await session.exited, 143);
  });

  await t.step("a terminal is resized and hung up", async () => {
    const { sink, all } = collector();
    const argv = sh("read x; stty size; read x");
    const terminal = await space.attach({ columns: 80, rows: 24, argv }, sink);
    terminal.resize({ columns: 33, rows: 11 });
    await terminal.write(bytes("\n"));
    await eventually("the size shows", () => all().includes("11 33"));
    terminal.close();
    assert.equal(await terminal.exited, 129);
    await assert.rejects(space.attach({ columns: 0, rows: 1 }, sink), /columns/);
  });

  await stepWith(
    t,
    !NO_FREEZER && "this user can freeze a cgroup",
    "with no cgroup to freeze, freeze is refused",
    () => assert.rejects(space.freeze(), /cannot freeze/),
  );

  await stepWith(
    t,
    NO_FREEZER,
    "frozen, a command waits, times out and stops; a rebuild waits for thaw",
    async () => {
      const cold = open("cold");
      const job = sleeper();
      await cold.exec("job", { command: job.command }, NOW);
      await job.started();
      await cold.freeze();
      assert.equal((await run("touch early", cold, { timeoutMs: 50 })).status.killedBy, "timeout");
      const changed = open("cold", { env: { set: { NEW: "policy" } } });
      assert.equal(
        (await changed.exec("late", { command: "echo $NEW" }, NOW)).status.state,
        "running",
      );
      assert(job.alive());
      await cold.kill("job");
      await job.gone();
      assert.equal((await changed.progress("late", NOW)).size, 0);
      await cold.thaw();
      assert.equal(text((await changed.progress("late", ALL)).output), "policy\n");
      assert.equal(world.read("early"), undefined);
      await changed.freeze();
      await changed.stop();
    },
  );

  await t.step("a refused command and a refused read say why", async () => {
    const secret = world.write(`${world.home}/secret`, "x");
    assert.match((await run(`cat ${secret}`)).denials[0].message, /secret/);
    await assert.rejects(space.readFile(secret, 0, 1), /; .*(policy|sandbox)/);
  });

  await t.step("streams end with their connection", async () => {
    const [piped, attached] = [sleeper(), sleeper()];
    const sessions = [
      await space.spawn({ argv: sh(piped.command) }, () => {}),
      await space.attach({ columns: 80, rows: 24, argv: sh(attached.command) }, () => {}),
    ];
    await Promise.all([piped.started(), attached.started()]);
    await server.host.close();
    for (const { exited } of sessions) await assert.rejects(exited, SandboxLost);
    await Promise.all([piped.gone(), attached.gone()]);
  });
});

testWith(programs("ps"), "a sandbox that is in use is not idle", async (t) => {
  await using world = await createWorld();
  await using server = await startToolsrv(world, { flags: ["--sandbox-idle", "100ms"] });
  await using client = await Client.attach(await server.dial(), { token: server.token });
  const sandboxes = async () =>
    `${(await client.readText("status")).match(/(?<=^sandbox\t)\w+/gm) ?? ""}`;
  async function outlastsAnUnusedOne(key) {
    await server.sandbox("unused").describe();
    await eventually("the unused sandbox has gone", async () => await sandboxes() === key);
  }

  await t.step("one with a stream", async () => {
    const terminal = await server.sandbox("streaming").attach({ columns: 80, rows: 24 }, () => {});
    await outlastsAnUnusedOne("streaming");
    await terminal.write(bytes("exit 6\n"));
    assert.equal(await terminal.exited, 6);
    await eventually("the terminal's sandbox has gone", async () => await sandboxes() === "");
  });

  await stepWith(t, NO_FREEZER, "a frozen one", async () => {
    const frozen = server.sandbox("frozen");
    await frozen.freeze();
    await outlastsAnUnusedOne("frozen");
    await frozen.thaw();
    await eventually("the thawed sandbox has gone", async () => await sandboxes() === "");
  });
});
