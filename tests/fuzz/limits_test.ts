import assert from "node:assert/strict";
import { join } from "node:path";
import { dial } from "../../lib/9p/address.ts";
import { decode } from "../../lib/9p/codec.ts";
import { MessageStream } from "../../lib/9p/wire.ts";
import { servedWorld } from "../support/served.ts";

const MIB = 1 << 20;
/** Deno maps about 600 MiB of this before it has used any. */
const CAP_MIB = 1024;

Deno.test("each limit refuses by name, in a service whose memory is capped", async (t) => {
  await using served = await servedWorld({ form: "packed" });
  const { world } = served;
  await world.killService("SIGTERM");
  const capped = ["sh", "-c", `ulimit -d ${CAP_MIB * 1024} && exec "$@"`, "sh"];
  const started = await world.runCommand([...capped, ...world.command("olliesrv"), "start"]);
  assert.equal(started.code, 0, started.stderr);
  const pid = world.servicePid();
  if (Deno.build.os === "linux") {
    assert.match(world.read(`/proc/${pid}/limits`), new RegExp(`data size +${CAP_MIB * MIB}`));
  }
  await served.start();
  const { client } = served;
  const session = await served.session("s");

  await t.step("a prompt", async () => {
    await assert.rejects(session.write("prompt", new Uint8Array(32 * MIB).fill(120)), /8 MiB/);
  });

  const files = { agent: "agents/bad.json", policy: "sandbox/bad.yaml" };
  for (const [key, name] of Object.entries(files)) {
    await t.step(`the size and depth of ${name}`, async () => {
      const refused = (limit) => assert.rejects(served.session("no", `${key}=bad`), limit);
      const path = world.write(join(world.config, name), "");
      Deno.truncateSync(path, 2 * CAP_MIB * MIB);
      await refused(/1 MiB/);
      for (const depth of [33, 500_000]) {
        world.write(path, `{"read": ${"[".repeat(depth)}${"]".repeat(depth)}}`);
        await refused(/32 levels/);
      }
      Deno.removeSync(path);
    });
  }

  await t.step("a config file written through the tree", async () => {
    using file = await client.create("a/large.json");
    await assert.rejects(file.write("x", { offset: 2 ** 40 }), /1 MiB/);
  });

  await t.step("a 9P message", async () => {
    for (const size of [MIB + 1, 2 ** 32 - 1]) {
      const wire = new MessageStream(await dial({ transport: "unix", path: world.socket }));
      wire.send(new Uint8Array([...new Uint8Array(new Uint32Array([size]).buffer), 118, 1, 0]));
      const answers = (await Array.fromAsync(wire.frames())).map(decode);
      wire.close();
      assert.match(answers.map(({ ename }) => ename).join(), /1 MiB/);
    }
  });

  await t.step("fids", async () => {
    const walk = (newfid) => client.channel.call({ type: "Twalk", fid: 0, newfid, names: [] });
    await assert.rejects(async () => {
      for (let first = 1000; first < 70_000; first += 1000) {
        await Promise.all(Array.from({ length: 1000 }, (_, at) => walk(first + at)));
      }
    }, /65536 fids/);
    await served.start();
  });

  await t.step("an exec's spool", async () => {
    await session.turn("!yes 0123456789012345678901234567890123456789 | head -c 300000000");
    assert.match(await session.read("chat") + await session.read("reply"), /dropped.*256 MiB/);
  });

  assert.equal(await session.turn("!echo alive"), "idle\n");
  assert.equal(world.servicePid(), pid);
});
