import assert from "node:assert/strict";
import { olliesrvProgram } from "../../olliesrv/frontends/cli/program.ts";
import { createWorld } from "../support/world.ts";

Deno.test("every command has help with examples, and a usage error exits 2", async () => {
  for (const [name, { load }] of Object.entries(olliesrvProgram.commands)) {
    const { examples } = (await load()).default;
    assert.ok(examples.some((example) => example.includes(`olliesrv ${name}`)), name);
  }
  await using world = await createWorld();
  assert.match((await world.olliesrv(["read", "--help"])).stdout, /--follow[^]*Examples:/);
  assert.match((await world.olliesrv(["toolsrv", "--version"])).stdout, /^toolsrv \d+\.\d+/);
  for (const args of [["frobnicate"], ["read"], ["stop", "now"], ["ls", "--color"]]) {
    const { code, stdout, stderr } = await world.olliesrv(args);
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr, /--help/);
  }
  assert.equal(world.servicePid(), undefined);
});

Deno.test("ls, read and write drive a session", async (t) => {
  await using world = await createWorld();
  const made = await world.olliesrv(["write", "s/new", `cwd=${world.workspace}`, "name=work"]);
  assert.equal(made.stdout.trim(), "work", made.stderr);
  assert.match((await world.olliesrv(["ls", "-l", "s"])).stdout, /^d\S+ +\d+ work$/m);

  await t.step("read -f follows what a prompt from stdin adds", async () => {
    const follower = world.spawn("olliesrv", ["read", "-f", "s/work/chat"], { stderr: "null" });
    const output = follower.stdout.pipeThrough(new TextDecoderStream()).getReader();
    let seen = "";
    for (const factor of [6, 7]) {
      await world.olliesrv(["write", "s/work/prompt"], { input: `!echo =$((${factor} * 7))` });
      assert.equal((await world.olliesrv(["read", "s/work/wait"])).stdout, "idle\n");
      while (!seen.includes(`=${factor * 7}`)) {
        const { done, value } = await output.read();
        assert.ok(!done, seen);
        seen += value;
      }
    }
    await output.cancel();
    follower.kill();
    await follower.status;
  });

  await t.step("a refusal names the path and the cause", async () => {
    for (
      const [args, cause] of [
        [["read", "s/absent/chat"], /s\/absent\/chat: file not found/],
        [["read", "s"], /s: Is a directory/],
        [["write", "s/work/ctl", "dance"], /ctl: Invalid argument.*dance/],
        [["write", "s/idx", "x"], /s\/idx: permission denied/],
      ]
    ) {
      const { code, stderr } = await world.olliesrv(args);
      assert.equal(code, 1);
      assert.match(stderr, cause);
    }
  });

  await t.step("a prompt past the limit is refused whole", async () => {
    const before = (await world.olliesrv(["read", "s/work/chat"])).stdout;
    const input = "x".repeat(9 * 2 ** 20);
    assert.match((await world.olliesrv(["write", "s/work/prompt"], { input })).stderr, /8 MiB/);
    assert.equal((await world.olliesrv(["read", "s/work/chat"])).stdout, before);
  });
});
