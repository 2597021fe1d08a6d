import assert from "node:assert/strict";
import { testWith } from "./support/need.ts";
import { needsSshd, startSshd } from "./support/sshd.ts";
import { createWorld, eventually } from "./support/world.ts";

testWith(needsSshd(), "a built toolsrv serves a second client while the first stays", async () => {
  await using world = await createWorld({ form: "packed" });
  await using remote = await startSshd(world);
  Object.assign(world.env, remote.env);
  const run = (line) =>
    world.toolsrv(["run", ...remote.flags, "--cwd", "work", "--", "sh", "-c", line]);
  const first = run("echo yes >first; timeout 20 sh -c 'until [ -e second ]; do sleep 0.05; done'");
  await eventually("the first command runs", () => world.read(`${remote.workspace}/first`));
  const results = await Promise.all([first, run(": >second")]);
  assert.deepEqual(results.map(({ code }) => code), [0, 0]);
});
