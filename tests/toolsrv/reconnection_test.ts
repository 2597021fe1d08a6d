import assert from "node:assert/strict";
import { HostUnreachable } from "../../lib/toolclient/links/link.ts";
import { linkedToolHost } from "../../lib/toolclient/tool_host.ts";
import { ALL, NOW, startToolsrv, text } from "../support/toolsrv.ts";
import { createWorld, eventually } from "../support/world.ts";

Deno.test("a link that misbehaves", async (t) => {
  await using world = await createWorld({ form: "packed" });
  await using tools = await startToolsrv(world);
  const lines = [];
  let down = false;
  let latest;
  const host = linkedToolHost({
    async connect() {
      if (down) throw new HostUnreachable("no route");
      const socket = await tools.dial();
      const link = latest = { socket, stuck: undefined };
      const stream = {
        read: (into) => socket.read(into),
        write(bytes) {
          if (!link.stuck) return socket.write(bytes);
          link.stuck.push(bytes.slice());
          return Promise.resolve(bytes.length);
        },
        close: () => link.stuck || socket.close(),
      };
      return { stream, token: tools.token, heartbeatMs: 150 };
    },
    close: () => Promise.resolve(),
  }, { host: "box", onProgress: (line) => lines.push(line) });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => host.close());
  const request = { cwd: world.workspace, policy: {} };
  const workspace = host.sandbox("key", request, () => ({ env: {}, privatePaths: [] }));
  await workspace.describe();

  await t.step(
    "a stuck link is replaced, and what it delivers late does not run again",
    async () => {
      const old = latest;
      old.stuck = [];
      const { output } = await workspace.exec("once", { command: "echo ran | tee -a runs" }, ALL);
      assert.equal(text(output), "ran\n");
      assert.match(lines.join("\n"), /lost the link to box[^]*is back/);
      workspace.acknowledge("once");
      await workspace.describe();
      for (const bytes of old.stuck) await old.socket.write(bytes);
      await workspace.exec("next", { command: "sleep 0.2" }, ALL);
      old.socket.close();
      assert.equal(world.read("runs"), "ran\n");
    },
  );

  await t.step("a command that is stopped before the link is back never starts", async () => {
    down = true;
    latest.socket.close();
    await eventually("the drop is seen", () => !host.linkState().connected);
    await assert.rejects(workspace.describe(), HostUnreachable);
    const pending = workspace.exec("never", { command: "touch started" }, ALL);
    await eventually("it waits", () => lines.includes("still trying to reach box: no route"));
    const killed = workspace.kill("never");
    down = false;
    await killed;
    assert.equal((await pending).status.killedBy, "stop");
    assert.equal(await workspace.progress("never", NOW), undefined);
  });
});
