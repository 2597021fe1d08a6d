import assert from "node:assert/strict";
import { exists } from "../../lib/host/files/probes.ts";
import { programs, testWith } from "../support/need.ts";
import { createWorld } from "../support/world.ts";

const NEEDS = [programs("git"), Deno.build.os !== "linux" && "needs Linux's tiers"];

testWith(NEEDS, "a workspace that is not the root of a repository", async (t) => {
  await using world = await createWorld();
  await world.runCommand(["git", "init", "-q"]);
  world.write("sub/file", "x");
  const sub = `${world.workspace}/sub`;
  const hook = `${world.workspace}/.git/hooks/pre-commit`;
  const run = (cwd, text, script, tier = "linux/namespaces") => {
    const policy = world.write(`${world.root}/policy.yaml`, text);
    const flags = ["--substrate", tier, "--cwd", cwd, "--policy", policy];
    return world.toolsrv(["run", ...flags, "--", "sh", "-c", script]);
  };
  const plant = "echo x > ../.git/hooks/pre-commit; git add file";

  await t.step("is told how to reach the repository above it", async () => {
    assert.match((await run(sub, "{}", "true")).stderr, /git will not find .* pass --write /);
  });

  await t.step("keeps the hooks of a granted repository", async () => {
    const { code, stderr } = await run(sub, "write: [..]", plant);
    assert.equal(code, 0, stderr);
    assert.equal(exists(hook), false);
    assert.doesNotMatch(stderr, /git will not find/);
  });

  await t.step("has a change to them reported on Landlock", async () => {
    const { stderr } = await run(sub, "write: [..]", plant, "linux/landlock");
    assert.match(stderr, /pre-commit \(new\)/);
  });

  await t.step("keeps the hooks of a nested repository that write names", async () => {
    await world.runCommand(["git", "init", "-q", "sub/inner"]);
    const { stderr } = await run(sub, "write: [inner]", "touch inner/.git/hooks/pre-push");
    assert.equal(exists(`${sub}/inner/.git/hooks/pre-push`), false);
    assert.match(stderr, /git later runs/);
  });

  await t.step("has a change to the repository in a drive put back", async () => {
    const source = `${world.root}/drives/app`;
    await world.runCommand(["git", "init", "-q", source]);
    const { stderr } = await world.toolsrv(
      ["run", "--drive", `${source}:/app:rw`, "--", "touch", "/app/.git/hooks/pre-push"],
      { env: { OLLIE_DRIVE_ROOTS: source } },
    );
    assert.match(stderr, /drives\/app\/.git\/hooks\/pre-push \(new\)/);
  });

  await t.step("has a refused write of git's config explained, also at exit 0", async () => {
    const { code, stderr } = await run(world.workspace, "{}", "git config a.b c; true");
    assert.equal(code, 0);
    assert.match(stderr, /denies writing \S+\/.git\/config:/);
    const quiet = await run(world.workspace, "{}", "touch /usr/x; true");
    assert.doesNotMatch(quiet.stderr, /a guess/);
  });

  await t.step("is told when it opens the home directory", async () => {
    assert.match((await run(world.home, "{}", "true")).stderr, /takes in your home directory/);
  });

  await t.step("when all protected, has the denied file named", async () => {
    const { stderr } = await run(sub, "protect: [.]", "echo x > new");
    assert.match(stderr, /denies writing \S+\/sub\/new:/);
  });
});
