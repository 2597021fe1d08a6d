import assert from "node:assert/strict";
import { emptyHost } from "../ssh/deployment.ts";
import { testWith } from "../support/need.ts";
import { servedWorld } from "../support/served.ts";
import { needsSshd } from "../support/sshd.ts";

Deno.test("a session's class and substrate", async (t) => {
  await using served = await servedWorld({ form: "packed" });
  const { world } = served;

  await t.step("s/new takes both, and what cannot be had runs nothing", async () => {
    const plain = await served.session("plain", "class=CC1");
    assert.equal(await plain.turn("!true"), "idle\n");
    assert.match(await plain.events(), /"summary":"sandbox \S+ \(CC1\)/);
    const refused = { strong: "class=CC3", clash: "class=CC2 substrate=none" };
    for (const [name, pairs] of Object.entries(refused)) {
      const session = await served.session(name, pairs);
      assert.match(await session.turn("!touch ran"), /^error: .*CC[23]/s);
    }
    assert.equal(world.read("ran"), undefined);
  });

  await t.step("none gives its notice at every turn", async () => {
    const session = await served.session("bare", "substrate=none");
    assert.equal(await session.turn("!true"), "idle\n");
    for (const flags of [["--session", "bare"], ["--session", "bare"], ["--substrate", "none"]]) {
      const { code, stderr } = await world.olliesrv(["ask", ...flags, "!true"]);
      assert.equal(code, 0, stderr);
      assert.match(stderr, /^:: there is no sandbox/m);
    }
    assert.equal((await session.read("chat")).match(/^:: there is no sandbox/gm).length, 3);
  });

  await t.step("with none, undo covers the workspace, and not the whole machine", async () => {
    await served.at("bare").turn("!echo 1 > inside; echo 1 > ../beside");
    await served.at("bare").write("ctl", "undo");
    assert.deepEqual([world.read("inside"), world.read("../beside")], [undefined, "1\n"]);
  });
});

testWith(needsSshd(), "ask closes an upload with a line, and health has that host", async () => {
  await using host = await emptyHost();
  const { world, remote } = host;
  const { code, stderr } = await world.olliesrv(
    ["ask", "--host", "box", "--cwd", remote.workspace, "!true"],
    { env: host.env },
  );
  assert.equal(code, 0, stderr);
  assert.match(stderr, /sending toolsrv to box[^]*:: sent toolsrv to box\n/);
  const { hosts } = JSON.parse((await world.olliesrv(["read", "health"])).stdout);
  assert.deepEqual([hosts[1].name, hosts[1].support.classes.includes("CC1")], ["box", true]);
});
