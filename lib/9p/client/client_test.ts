import assert from "node:assert/strict";
import { parse, peerOf, until } from "../../../tests/support/ninep_peer.ts";
import { sampleTree } from "../../../tests/support/ninep_tree.ts";
import { streamPair } from "../../../tests/support/stream_pair.ts";
import { concat, toText } from "../../base/bytes.ts";
import { joinStreams } from "../../base/streams.ts";
import { AuthenticationFailed } from "../auth.ts";
import { decode, encode, tagOf } from "../codec.ts";
import { ConnectionLost } from "../errors.ts";
import { serve } from "../server/server.ts";
import { MessageStream } from "../wire.ts";
import { Client } from "./client.ts";

const token = "a token that must stay off the wire";
const refused = (promise, message) => assert.rejects(promise, { name: "NinepError", message });

async function connect(serveOptions, attachOptions) {
  const tree = sampleTree();
  const writes = [];
  const [near, far] = streamPair().map((end) => ({
    ...end,
    write: (bytes) => (writes.push(bytes), end.write(bytes)),
  }));
  const connection = serve(far, tree.root, serveOptions);
  const client = await Client.attach(near, attachOptions).catch(async (error) => {
    await connection.closed;
    throw error;
  });
  return { ...tree, client, far, writes, [Symbol.asyncDispose]: () => connection.close() };
}

/** A server that answers by `answer`, and otherwise agrees to everything. */
function scriptedServer(answer) {
  const [near, far] = streamPair();
  const wire = new MessageStream(far);
  const qid = { type: 0, version: 0, path: 0n };
  const agreeable = { msize: 8192, version: "9P2000", qid, qids: [], iounit: 0, count: 64 };
  (async () => {
    for await (const frame of wire.frames()) {
      const request = decode(frame);
      const reply = answer(request) ?? { type: request.type.replace("T", "R"), ...agreeable };
      wire.send(reply instanceof Uint8Array ? reply : encode(tagOf(frame), reply));
    }
  })();
  return near;
}

Deno.test("client: reads, writes, lists, renames and removes", async () => {
  await using world = await connect({}, { msize: 8192 });
  const { client, seen, addJob } = world;
  const long = "é".repeat(1 << 20);
  await client.writeFile("inbox", long);
  assert.ok(seen.pop() === `took ${long}`);
  assert.equal(await client.request("new", "x"), "id of x");
  for (let job = 0; job < 3000; job++) addJob(`job${job}`);
  const qids = (await client.list("jobs")).map(({ qid }) => qid.path);
  assert.equal(new Set(qids).size, 3000);
  await (await client.create("jobs/a", { directory: true })).close();
  await client.rename("jobs/a", "b");
  assert.equal(await client.readText(`/${"jobs/../".repeat(20)}jobs/b/name`), "b");
  await refused(client.rename("jobs/b", "job1"), "file already exists");
  await refused(client.remove(`${"jobs/../".repeat(7)}jobs/b/nope`), "file not found");
  assert.equal((await client.stat("jobs/b")).name, "b");
  await client.remove("jobs/b");
  await refused(client.readFile("jobs/b"), "file not found");
  await refused(client.list("wait"), "not a directory");
  await refused(client.writeFile("hello", "x"), "permission denied");
  await refused(client.writeFile("inbox", "bad"), "Invalid argument: that is bad");
  await refused(client.request("new", "bad"), "Invalid argument: that is bad");
  await assert.rejects(client.readFile("hello", { limit: 3 }), /larger than 3 bytes/);
});

Deno.test("client: calls made together take one write each way", async () => {
  await using world = await connect();
  const { client, writes } = world;
  writes.length = 0;
  await client.writeFile("inbox", "x");
  assert.equal(writes.splice(0).length, 2);
  const file = client.file("new", "both");
  const [, answer] = await Promise.all([file.write("y"), file.read(0), file.close()]);
  assert.deepEqual([toText(answer), writes.length], ["id of y", 2]);
  await assert.rejects(file.read(0), /is closed/);
});

Deno.test("client: an abort flushes, and the fid stays usable", async () => {
  await using world = await connect();
  const { client, waiters, append } = world;
  const file = await client.open("events");
  const stop = new AbortController();
  const blocked = file.read(0, { signal: stop.signal });
  await until(() => waiters.size === 1);
  stop.abort(new Error("enough"));
  await assert.rejects(blocked, /enough/);
  await until(() => waiters.size === 0);
  await assert.rejects(client.readFile("hello", { signal: stop.signal }), /enough/);
  append("more");
  const racing = new AbortController();
  const crossed = file.read(0, { signal: racing.signal });
  racing.abort();
  await assert.rejects(crossed, { name: "AbortError" });
  assert.equal(toText((await file.chunks().next()).value), "more");
});

Deno.test("client: a dropped connection rejects everything with ConnectionLost", async () => {
  await using world = await connect();
  const blocked = world.client.readFile("wait");
  await until(() => world.waiters.size === 1);
  world.far.close();
  await assert.rejects(blocked, ConnectionLost);
  await assert.rejects(world.client.writeFile("inbox", "x"), ConnectionLost);
  assert.equal(world.client.connected, false);
});

Deno.test("client: a server that breaks the protocol is dropped", async () => {
  const lies = [
    { type: "Rread", data: new Uint8Array(11) },
    { type: "Rclunk" },
    encode(999, { type: "Rflush" }),
    Uint8Array.of(255, 255, 255, 127),
  ];
  for (const lie of lies) {
    const client = await Client.attach(scriptedServer(({ type }) => type === "Tread" ? lie : null));
    await assert.rejects(client.file("").read(0, { count: 10 }), ConnectionLost);
  }
  await assert.rejects(
    Client.attach(scriptedServer(() => parse("Rversion 2000000 9P2000"))),
    /usable/,
  );
});

Deno.test("client: runs over a child's stdin and stdout", async () => {
  const url = (file) => JSON.stringify(import.meta.resolve(file));
  const program = `
    import { serve } from ${url("../server/server.ts")};
    import { joinStreams } from ${url("../../base/streams.ts")};
    import { sampleTree } from ${url("../../../tests/support/ninep_tree.ts")};
    await serve(joinStreams(Deno.stdin.readable, Deno.stdout.writable), sampleTree().root).closed;`;
  const options = { args: ["eval", "--no-config", program], stdin: "piped", stdout: "piped" };
  const child = new Deno.Command(Deno.execPath(), options).spawn();
  const client = await Client.attach(joinStreams(child.stdout, child.stdin));
  assert.equal(await client.readText("hello"), "hello\n");
  await client.close();
  assert.equal((await child.status).code, 0);
});

Deno.test("auth: both sides prove the token without sending it", async () => {
  await using world = await connect({ auth: { token } }, { token });
  assert.equal(await world.client.readText("hello"), "hello\n");
  assert.ok(!toText(concat(world.writes)).includes(token));
  await assert.rejects(connect({ auth: { token } }, { token: "other" }), AuthenticationFailed);
  await assert.rejects(connect({}, { token }), AuthenticationFailed);
  await refused(connect({ auth: { token } }), "permission denied");
  const data = new Uint8Array(32);
  const impostor = scriptedServer(({ type }) => type === "Tread" ? { type: "Rread", data } : null);
  await assert.rejects(Client.attach(impostor, { token }), /its own proof is wrong/);
  assert.throws(() => serve(streamPair()[0], world.root, { auth: { token: "" } }), /empty token/);
});

Deno.test("auth: an unproved afid or a replayed proof admits nobody", async () => {
  await using world = await connect({ auth: { token } }, { token });
  const recorded = world.writes.find((bytes) => bytes[4] === 118);
  await using peer = await peerOf(world.root, { bare: true, auth: { token } });
  await peer.play(`
    Tversion 8192 9P2000 -> Rversion 8192 9P2000
    Tauth 1 none         -> Rauth
    Tattach 0 1 none     -> Rerror permission denied
    Twalk 1 2 hello      -> Rerror Bad file descriptor`);
  const replayed = decode(recorded.subarray(0, recorded[0]));
  assert.equal((await peer.call({ ...replayed, fid: 1 })).ename, "permission denied");
  await peer.play(`
    Tread 1 0 99 -> Rread ""
    2 > Tattach 0 1 none
    3 > Twalk 0 2 hello`);
  const refusals = [(await peer.next()).ename, (await peer.next()).ename];
  assert.deepEqual(refusals.sort(), ["Bad file descriptor", "permission denied"]);
});

Deno.test("auth: the token works as aname only where that is allowed", async () => {
  const auth = { token, acceptAname: true };
  for (const options of [{ aname: token }, { token }]) {
    await using world = await connect({ auth }, options);
    assert.equal(await world.client.readText("hello"), "hello\n");
  }
  for (const aname of ["", token.slice(1), `${token}\0`]) {
    await refused(connect({ auth }, { aname }), "permission denied");
  }
  await refused(connect({ auth: { token } }, { aname: token }), "permission denied");
});
