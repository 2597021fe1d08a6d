import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { AuthenticationFailed } from "../../lib/9p/auth.ts";
import { Client } from "../../lib/9p/client/client.ts";
import { callDecoder, encodeCall } from "../../lib/protocol/operations.ts";
import { ALL, bytes, lineReader, startToolsrv, text } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";

const frame = (header) => encodeCall(header);

Deno.test("toolsrv's tree", async (t) => {
  await using world = await createWorld();
  await using server = await startToolsrv(world);
  await using client = await Client.attach(await server.dial(), { token: server.token });
  using call = await client.open("call", "both");
  const answer = async () => callDecoder().pushSingle(await call.read(0)).header;
  const ask = (header) => call.write(frame(header)).then(answer);

  await t.step("admits only a client that proves the token", async () => {
    assert.equal(Deno.statSync(server.tokenFile).mode & 0o777, 0o600);
    await assert.rejects(server.client("another token").facts(), AuthenticationFailed);
    await assert.rejects(Client.attach(await server.dial()), /permission denied/);
    await assert.rejects(Client.attach(await server.dial(), { aname: server.token }), /denied/);
  });

  await t.step("lists its sandboxes and commands", async () => {
    assert.deepEqual((await client.list("")).map(({ name }) => name), [
      "facts",
      "status",
      "stream",
      "call",
    ]);
    assert.equal(JSON.parse(await client.readText("facts")).pid, server.pid());
    await server.sandbox("k").exec("e", { command: "echo hi; exit 2" }, ALL);
    assert.match(await client.readText("status"), /^sandbox\tk\t.+\nexec\tk\te\texited 2\t3\n$/);
  });

  await t.step("takes a request a byte at a time", async () => {
    const request = frame({ op: "outcome", args: { key: "k", id: "e" } });
    await Promise.all(
      Array.from(request, (byte, offset) => call.write(Uint8Array.of(byte), { offset })),
    );
    assert.deepEqual(await answer(), { result: { kind: "exec" } });
  });

  await t.step("fails the write of a malformed message, and the fid goes on", async () => {
    const ping = frame({ op: "ping", args: {} });
    await assert.rejects(call.write("plain text here"), /at most 16 MiB/);
    await assert.rejects(call.write(Uint8Array.of(1, 0, 0, 0, 0, 0, 0, 0, 0x7b)), /not JSON/);
    await assert.rejects(call.write(Uint8Array.of(...ping, 0)), /bytes follow/);
    await assert.rejects(call.write(ping, { offset: 3 }), /in order/);
    assert.equal((await call.read(0)).length, 0);
    assert.deepEqual(await ask({ op: "ping", args: {} }), { result: null });
  });

  await t.step("answers a bad request with what is wrong", async () => {
    const sandbox = {
      request: { cwd: world.workspace, policy: {} },
      context: { env: {}, privatePaths: [] },
    };
    const exec = (change) => ({
      op: "exec",
      args: { key: "k", id: "bad", sandbox, command: "echo > ran", window: ALL, ...change },
    });
    const newer = { ...sandbox, request: { ...sandbox.request, policy: { novelty: true } } };
    const cases = [
      [null, /the request is not valid/],
      [{ op: "constructor", args: {} }, /has no operation "constructor"/],
      [{ op: "discard", args: { key: "../.." } }, /key: use 1 to 64/],
      [{ op: "ping", args: {}, acks: [{ key: "k", id: "../e" }] }, /acks\.0\.id/],
      [exec({ command: "a\0b" }), /command: .*NUL/],
      [exec({ timeoutMs: 2 ** 31 }), /timeoutMs: .*24 days/],
      [exec({ window: { offset: -1, maxBytes: 1 } }), /window\.offset/],
      [exec({ sandbox: newer }), /novelty/],
    ];
    for (const [request, expected] of cases) {
      assert.match((await ask(request)).error.message, expected);
    }
    assert.equal(world.read("ran"), undefined);
  });

  await t.step("hangs up on bytes that are not 9P, and serves the others", async () => {
    using stranger = await server.dial();
    await stranger.write(bytes("GET / HTTP/1.0\r\n\r\n"));
    // Its first bytes read as a huge size. This resolves only once the server has hung up.
    assert.match(await new Response(stranger.readable).text(), /a 9P message claims \d+ bytes/);
    assert.equal(text((await server.sandbox("k").progress("e", ALL)).output), "hi\n");
  });

  await t.step("serve explains a bad start", async () => {
    const open = world.write("open-token", "0123456789abcdef0123456789abcdef\n", 0o644);
    const cases = [
      [["--idle", "soon"], 2, /--idle takes a time/],
      [["--token-file", "-"], 2, /first line of stdin/],
      [["--token-file", open], 1, /chmod 600/],
      [["--socket", server.socket], 1, /already answers/],
    ];
    for (const [flags, code, expected] of cases) {
      const result = await world.toolsrv(["serve", ...flags]);
      assert.match(result.stderr, expected);
      assert.equal(result.code, code);
    }
  });

  await t.step("with no flags it posts its socket in the namespace, and tidies up", async () => {
    const plain = world.spawn("toolsrv", ["serve"], { stderr: "inherit" });
    assert.equal(await lineReader(plain.stdout)(), join(world.namespace, "toolsrv"));
    assert.ok(world.read(join(world.data, "toolsrv.token")));
    plain.kill("SIGINT");
    assert.equal((await plain.status).code, 0);
    assert.equal(existsSync(world.namespace), false);
  });
});
