import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { processesWith, uniqueSleep } from "../support/processes.ts";
import { createWorld, eventually } from "../support/world.ts";

Deno.test("toolsrv run", async (t) => {
  await using world = await createWorld({ form: "packed" });
  const run = (args, options) => world.toolsrv(["run", ...args], options);

  await t.step("gives the command's code, and its bytes unchanged", async () => {
    const input = randomBytes(3_000_000);
    const { code, bytes, stderr } = await run(["sh", "-c", "cat; echo e >&2; exit 7"], { input });
    assert.deepEqual([code, stderr.endsWith("e\n"), input.equals(bytes)], [7, true, true]);
    assert.equal((await run(["--", "no-such-program"])).code, 127);
  });

  await t.step("ends when its reader goes", async () => {
    const line = `${world.command("toolsrv")[0]} run -- yes | head -1`;
    assert.equal((await world.runCommand(["sh", "-c", line])).stdout, "y\n");
  });

  await t.step("says what is not enforced, and refuses it when the policy states it", async () => {
    const tier = ["--substrate", "linux/landlock"];
    assert.match((await run([...tier, "true"])).stderr, /not enforced: metadata, protect/);
    world.write(`${world.config}/sandbox/strict.yaml`, "\ufeffprotect: [deploy]\r\n");
    const refused = await run([...tier, "--policy", "strict", "touch", "ran"]);
    assert.equal(refused.code, 125);
    assert.match(refused.stderr, /protect is unsupported on linux\/landlock: .*\n +Remedy: /);
    assert.equal(world.read("ran"), undefined);
    await run([...tier, "--policy", "strict", "--accept", "protect", "touch", "ran"]);
    assert.equal(world.read("ran"), "");
  });

  await t.step("bad input names its cause, and runs nothing", async () => {
    world.write("bad.yaml", "read: []\nwrit: [x]\n");
    world.write("local", "network: open\n");
    const cases = [
      [["--policy", "bad.yaml"], 125, /bad.yaml:2: writ: unknown key/],
      [["--policy", "local"], 125, /no policy is named "local".*has strict.*\.\/local/],
      [["--cwd", "absent"], 125, /absent does not exist/],
      [["--substrate", "linux/magic"], 125, /linux\/magic.*linux\/landlock/],
      [["--accept", "all"], 2, /not one of read, write/],
    ];
    for (const [flags, code, message] of cases) {
      const result = await run([...flags, "--", "echo", "ran"]);
      assert.deepEqual([result.code, result.stdout], [code, ""]);
      assert.match(result.stderr, message);
    }
  });

  for (const signal of ["SIGTERM", "SIGKILL"]) {
    await t.step(`leaves no process after ${signal}`, async () => {
      const mark = uniqueSleep();
      world.write("scatter", `setsid sleep ${mark} & sleep ${mark}`);
      const child = world.spawn("toolsrv", ["run", "sh", "scatter"]);
      await eventually("both sleep", () => processesWith(`sleep\0${mark}`).length === 2);
      child.kill(signal);
      await child.output();
      await eventually("none is left", () => processesWith(mark).length === 0);
    });
  }

  await t.step("doctor gives the host and the support, as text and as JSON", async () => {
    const facts = JSON.parse((await world.toolsrv(["doctor", "--json"])).stdout);
    assert.deepEqual([facts.host.os, facts.host.arch], [Deno.build.os, Deno.build.arch]);
    assert.equal(facts.controls[facts.resolved.CC1].write.level, "enforced");
    // The remedy's number depends on what else this user lacks, such as cgroups.
    assert.match(
      (await world.toolsrv(["doctor"])).stdout,
      /metadata +unsupported: .*(\[\d+\])$[^]*^Remedies$[^]*^ +\1 use linux\/namespaces/m,
    );
  });
});
