import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../../lib/base/errors.ts";
import { SandboxRefused } from "../../lib/policy/controls.ts";
import { FileError } from "../../lib/protocol/errors.ts";
import { MAX_FILE_BYTES } from "../../lib/protocol/files.ts";
import { programs, testWith } from "../support/need.ts";
import { childrenOf, sleeper } from "../support/processes.ts";
import { ALL, bytes, gate, NOW, startToolsrv, text } from "../support/toolsrv.ts";
import { createWorld, eventually } from "../support/world.ts";

const exited = (code, killedBy) => ({ state: "exited", code, ...killedBy && { killedBy } });
const fileError = (code) => (error) => error instanceof FileError && error.code === code;

testWith(programs("ps", "git"), "toolsrv's operations", async (t) => {
  await using world = await createWorld();
  await using server = await startToolsrv(world);
  const space = server.sandbox("main");
  const run = (command, where = space) => where.exec(crypto.randomUUID(), { command }, ALL);

  await t.step("facts and folder checks start no sandbox", async () => {
    assert.equal((await server.host.facts()).host.os, Deno.build.os);
    await server.host.checkFolder(world.workspace);
    await assert.rejects(server.host.checkFolder(join(world.root, "none")), UserError);
    await assert.rejects(server.host.checkFolder(server.tokenFile), /is not a folder/);
    assert.deepEqual(await space.audit(), []);
    assert.deepEqual(childrenOf(server.pid()), []);
  });

  await t.step("concurrent first calls share one sandbox", async () => {
    const results = await Promise.all([1, 2, 3, 4].map((n) => run(`echo ${n}`)));
    assert.deepEqual(results.map(({ output }) => text(output)), ["1\n", "2\n", "3\n", "4\n"]);
    assert.equal(childrenOf(server.pid()).length, 1);
    assert.equal((await space.describe()).report.workspace, world.workspace);
  });

  await t.step("output keeps its order, and is read by window", async () => {
    const whole = await space.exec("..", { command: "printf abc; printf def >&2; exit 3" }, ALL);
    assert.deepEqual([whole.status, text(whole.output), whole.size], [exited(3), "abcdef", 6]);
    const parts = async (window) => {
      const { output, tail } = await space.progress("..", window);
      return [text(output), text(tail)];
    };
    assert.deepEqual(await parts({ offset: 1, maxBytes: 2, tailBytes: 2 }), ["bc", "ef"]);
    assert.deepEqual(await parts({ offset: 0, maxBytes: 5, tailBytes: 4 }), ["abcde", "f"]);
    assert.deepEqual(await parts({ offset: 99, maxBytes: 5, tailBytes: 4 }), ["", ""]);
  });

  await t.step("an id runs once, and is forgotten when acknowledged", async () => {
    const once = () => space.exec("once", { command: "echo x >> once; echo ran" }, ALL);
    const results = [...await Promise.all([once(), once()]), await once()];
    assert.deepEqual(results.map(({ output }) => text(output)), ["ran\n", "ran\n", "ran\n"]);
    assert.equal(world.read("once"), "x\n");
    assert.deepEqual(await space.outcome("once"), { kind: "exec" });
    await assert.rejects(space.writeFile("once", "f", bytes("")), /names a command/);
    space.acknowledge("once");
    const record = join(world.data, "records/main.sandbox/once.record");
    await eventually("the acknowledgement has gone out by itself", () => !existsSync(record));
    assert.equal(await space.progress("once", NOW), undefined);
    assert.deepEqual(await space.outcome("once"), { kind: "unknown" });
  });

  await t.step("a dropped connection or an abort ends the wait, not the command", async () => {
    const command = `echo x >> dropped; ${gate("go-dropped")}; echo done`;
    const waiting = space.exec("dropped", { command }, ALL);
    await eventually("it runs", () => world.read("dropped"));
    server.drop();
    const abort = new AbortController();
    const aborted = space.progress("dropped", ALL, abort.signal);
    assert.equal((await space.progress("dropped", NOW)).status.state, "running");
    abort.abort(new Error("enough"));
    await assert.rejects(aborted, /enough/);
    world.write("go-dropped", "");
    assert.equal(text((await waiting).output), "done\n");
    assert.equal(world.read("dropped"), "x\n");
  });

  await t.step("a timeout kills the whole tree, and keeps the output so far", async () => {
    const [piped, escaped] = [sleeper(), sleeper()];
    const command = `echo early; setsid ${escaped.command} & ${piped.command} | cat`;
    const { status, output } = await space.exec("slow", { command, timeoutMs: 500 }, ALL);
    assert.deepEqual([status, text(output)], [exited(137, "timeout"), "early\n"]);
    await Promise.all([piped.gone(), escaped.gone()]);
  });

  await t.step("kill ends a job, also one whose sandbox is still starting", async () => {
    const job = sleeper();
    await space.exec("job", { command: job.command }, NOW);
    await job.started();
    await space.kill("job");
    assert.deepEqual((await space.progress("job", NOW)).status, exited(137, "stop"));
    assert.equal(job.alive(), false);
    await space.kill("never-seen");

    const fresh = server.sandbox("fresh");
    const starting = fresh.exec("job", { command: job.command }, ALL);
    await eventually("it is claimed", async () => (await fresh.outcome("job")).kind === "exec");
    await fresh.kill("job");
    assert.deepEqual((await starting).status, exited(137, "stop"));
    await fresh.discard();
    assert.equal(existsSync(join(world.data, "records/fresh.sandbox")), false);
  });

  await t.step(
    "what & leaves behind is drained, before and after the acknowledgement",
    async () => {
      const flood = "head -c 3000000 /dev/zero";
      const command = `(${gate("go-1")}; ${flood}; ${gate("go-2")}; ${flood} && echo > drained) &`;
      assert.deepEqual((await space.exec("left", { command }, ALL)).status, exited(0));
      world.write("go-1", "");
      await eventually(
        "it is spooled",
        async () => (await space.progress("left", NOW)).size === 3e6,
      );
      space.acknowledge("left");
      assert.equal(await space.progress("left", NOW), undefined);
      world.write("go-2", "");
      await eventually("it has written all", () => world.read("drained"));
    },
  );

  await t.step("the spool keeps 256 MiB, and says what it dropped", async () => {
    const command = `head -c ${2 ** 28 + 1000} /dev/zero`;
    const result = await space.exec("flood", { command }, { offset: 0, maxBytes: 2 ** 30 });
    space.acknowledge("flood");
    assert.deepEqual([result.status, result.size, result.dropped], [exited(0), 2 ** 28, 1000]);
    assert.equal(result.output.length, MAX_FILE_BYTES);
    assert.match(result.notices.join(), /1000 bytes of output were dropped.*256 MiB/);
  });

  await t.step(
    "files travel whole, a write happens once, and errors keep their class",
    async () => {
      const data = Uint8Array.from({ length: 3_000_001 }, (_, index) => index % 251);
      assert.deepEqual(await space.writeFile("w1", "big", data), { created: true });
      assert.deepEqual(await space.writeFile("w1", "big", bytes("again")), { created: true });
      const slice = await space.readFile("big", 1, MAX_FILE_BYTES);
      assert.equal(slice.size, data.length);
      assert.equal(Buffer.compare(slice.data, data.subarray(1)), 0);
      await assert.rejects(space.readFile("missing", 0, 1), fileError("ENOENT"));
      await assert.rejects(space.readFile(server.tokenFile, 0, 1), FileError);
      const stale = { ifSha256: "0".repeat(64) };
      await assert.rejects(space.writeFile("w2", "big", bytes(""), stale), fileError("ECHANGED"));
      assert.equal((await space.outcome("w2")).code, "ECHANGED");
      const huge = new Uint8Array(MAX_FILE_BYTES + 1);
      await assert.rejects(space.writeFile("w3", "huge", huge), fileError("EFBIG"));
    },
  );

  await t.step("a refused sandbox starts nothing and leaves no record", async () => {
    const refused = server.sandbox("refused", { policy: { class: "CC3" } });
    await assert.rejects(refused.exec("a", { command: "echo > refused" }, NOW), SandboxRefused);
    await assert.rejects(refused.writeFile("b", "refused", bytes("")), SandboxRefused);
    assert.deepEqual(Deno.readDirSync(join(world.data, "records/refused.sandbox")).toArray(), []);
    assert.equal(world.read("refused"), undefined);
  });

  await t.step("toolsrv's own socket and token cannot be granted", async () => {
    const greedy = server.sandbox("greedy", { policy: { read: [server.tokenFile] } });
    const seen = await run(`cat ${server.tokenFile}`, greedy).then(
      ({ output }) => text(output),
      (error) => error instanceof SandboxRefused ? "" : Promise.reject(error),
    );
    assert.ok(!seen.includes(server.token));
    await greedy.discard();
  });

  await t.step("another policy under the same key gets another sandbox", async () => {
    const changed = server.sandbox("main", { policy: { env: { set: { MARK: "new" } } } });
    const { output, notices } = await run("echo $MARK", changed);
    assert.equal(text(output), "new\n");
    assert.match(notices.join(), /rebuilt because its workspace or policy changed/);
    assert.equal(text((await run("echo $MARK")).output), "\n");
  });

  await t.step("a sandbox that dies loses its command, and is replaced with a notice", async () => {
    const job = sleeper();
    const waiting = space.exec("doomed", { command: job.command }, ALL);
    await job.started();
    for (const guest of childrenOf(server.pid())) Deno.kill(guest, "SIGKILL");
    assert.equal((await waiting).status.state, "lost");
    const { output, notices } = await run("echo back");
    assert.equal(text(output), "back\n");
    assert.match(notices.join(), /the sandbox ended .* and was rebuilt/);
    assert.deepEqual((await run("true")).notices, []);
    await job.gone();
  });

  await t.step("stop ends the jobs, and the next call starts afresh", async () => {
    const job = sleeper();
    await run(`${job.command} &`);
    await job.started();
    await space.stop();
    assert.equal(job.alive(), false);
    assert.deepEqual((await run("true")).status, exited(0));
  });
});
