import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { dialectServer } from "../support/scripted_dialects.ts";
import { servedWorld } from "../support/served.ts";

Deno.test("a packed session reads an image, and takes it to another backend", async () => {
  await using other = dialectServer();
  await using served = await servedWorld({
    form: "packed",
    env: { OLLIE_ANTHROPIC_URL: other.url },
  });
  const png = (size) => Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex")], size);
  Deno.writeFileSync(join(served.world.workspace, "small"), png(600_000));
  Deno.writeFileSync(join(served.world.workspace, "huge"), png(4_000_000));
  const calls = ["small", "huge"].map((path) => ({ name: "read", args: { path } }));
  served.model.push({ calls }, "Seen.");
  const session = await served.session("s");
  await session.turn("Look.");
  const data = png(600_000).toString("base64");
  const [huge, shown] = served.model.requests[1].body.messages.slice(-2);
  assert.match(huge.content, /over 3 MiB/);
  assert.ok(shown.content[0].image_url.url === `data:image/png;base64,${data}`);

  await session.write("ctl", "backend anthropic\nmodel m\n");
  await session.turn("Again.");
  const [result] = other.requests[0].body.messages[2].content;
  assert.ok(result.content[1].source.data === data);
  assert.match(await session.read("chat"), /Again\.[^]*ok/);
});
