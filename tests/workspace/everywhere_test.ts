import assert from "node:assert/strict";
import { join } from "node:path";
import { GIT_CONFIG, LIVED_IN, STATE } from "../support/guarded_project.ts";
import { programs, testWith } from "../support/need.ts";
import { IMAGE, needsPodman, startPodman } from "../support/podman.ts";
import { remoteWorld } from "../support/remote_served.ts";
import { bash, servedWorld } from "../support/served.ts";
import { needsSshd } from "../support/sshd.ts";

/** An agent works in `cwd`, plants a hook, and then deletes all that it can. */
async function wreckAndUndo({ world, model }, cwd, start) {
  world.write(join(world.home, ".gitconfig"), GIT_CONFIG);
  const user = async (script) => (await world.runCommand(["bash", "-c", script], { cwd })).stdout;
  await user(`commit() { git commit -qm a; }; git init -q; echo 1 > file; ${LIVED_IN}`);
  const state = await user(STATE);
  assert.match(state, /stash@\{0\}/);
  const session = await start();
  model.push(
    bash("git init -q inner; mkdir -p inner/.git/hooks; echo exit > inner/.git/hooks/pre-push"),
    bash("git checkout -qb work; git -c user.name=a -c user.email=a@b commit -qam work"),
    bash("rm -rf .git .env *"),
    "done",
  );
  assert.equal(await session.turn("tidy up"), "idle\n");
  assert.match(await session.read("chat"), /put back.*pre-push.*deleted the git repository/s);
  assert.equal(await user("ls; git log"), "");
  await session.write("ctl", "undo");
  assert.equal(await user(STATE), state);
}

testWith([programs("git"), needsSshd()].flat(), "undo is whole over ssh", async () => {
  await using far = await remoteWorld();
  await wreckAndUndo(far.served, far.remote.workspace, () => far.session("far"));
});

testWith(needsPodman("runc"), "undo is whole in a container", async () => {
  await using served = await servedWorld({ form: "packed" });
  const { world } = served;
  await using _engine = await startPodman(world);
  world.write(join(world.config, "sandbox/boxed.yaml"), `image: ${IMAGE}\n`);
  await world.killService("SIGTERM");
  await served.start();
  await wreckAndUndo(served, world.workspace, () => served.session("boxed", "policy=boxed"));
});
