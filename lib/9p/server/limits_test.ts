import assert from "node:assert/strict";
import { peerOf, until } from "../../../tests/support/ninep_peer.ts";
import { sampleTree } from "../../../tests/support/ninep_tree.ts";
import { streamPair } from "../../../tests/support/stream_pair.ts";
import { Client } from "../client/client.ts";
import { MAX_MESSAGE } from "../messages.ts";
import { directory } from "./directories.ts";
import { growingFile, textFile } from "./files.ts";
import { LIMITS } from "./limits.ts";
import { serve } from "./server.ts";

const treeOf = (...children) => directory({ name: "/", children });
const MEBIBYTE = new Uint8Array(1 << 20);

Deno.test("limits: a connection holds 65,536 fids", async () => {
  await using peer = await peerOf(sampleTree().root);
  for (let fid = 1; fid < LIMITS.fids;) {
    let sent = 0;
    while (sent < 1000 && fid < LIMITS.fids) {
      peer.send(sent++, { type: "Twalk", fid: 0, newfid: fid++, names: [] });
    }
    while (sent-- > 0) assert.equal((await peer.next()).type, "Rwalk");
  }
  await peer.play(`
    Twalk 0 70000 -> Rerror Invalid argument: a connection may hold 65536 fids; clunk some
    Tclunk 5      -> Rclunk
    Twalk 0 70000 -> Rwalk 0`);
});

Deno.test("limits: a write refused for too many requests spoils its text", async () => {
  const { root, seen } = sampleTree();
  await using peer = await peerOf(root);
  await peer.open(1, "wait", 0);
  await peer.open(2, "inbox", 1);
  await peer.play("Twrite 2 0 half -> Rwrite 4");
  for (let tag = 0; tag < LIMITS.requests; tag++) peer.send(10 + tag, "Tread 1 0 9");
  await peer.play(`
    Twrite 2 4 rest -> Rerror Invalid argument: a connection may have 4096 requests in flight; wait for some
    Tclunk 2        -> Rclunk
    Tflush 10       -> Rflush
    Tstat 0         -> Rstat`);
  assert.deepEqual(seen, []);
});

Deno.test("limits: snapshots count against the connection until they are closed", async () => {
  const big = new Uint8Array(LIMITS.heldBytes / 2 + 1);
  await using peer = await peerOf(treeOf(textFile({ name: "f", read: () => big })));
  await peer.open(1, "f", 0);
  await peer.open(2, "f", 0);
  await peer.play(String.raw`
    Tread 1 0 1 -> Rread "\u0000"
    Tread 2 0 1 -> Rerror Invalid argument: a connection's open files may hold 256 MiB; close some
    Tclunk 1    -> Rclunk
    Tread 2 0 1 -> Rread "\u0000"`);
});

Deno.test("limits: a stalled reader is paused, delays nobody, and loses nothing", async () => {
  let reads = 0;
  const root = treeOf(textFile({ name: "f", read: () => (reads++, MEBIBYTE) }));
  await using stalled = await peerOf(root, { msize: MAX_MESSAGE });
  await stalled.open(1, "f", 0);
  for (let tag = 0; tag < 100; tag++) stalled.send(tag, `Tread 1 0 ${1 << 20}`);
  await until(() => reads > 0);
  const [near, far] = streamPair();
  const other = serve(far, root);
  const client = await Client.attach(near);
  assert.equal((await client.readFile("f")).length, MEBIBYTE.length);
  let turns = 0;
  await until(() => turns++ > 100);
  assert.ok(reads < 30, `${reads} reads were made`);
  for (let tag = 0; tag < 100; tag++) assert.equal((await stalled.next()).type, "Rread");
  await other.close();
});

Deno.test("limits: a stalled reader whose blocked reads all wake is dropped", async () => {
  const grown = Promise.withResolvers();
  let [length, waiting] = [0, 0];
  const waitPast = () => (waiting++, grown.promise);
  const file = growingFile({ name: "f", length: () => length, read: () => MEBIBYTE, waitPast });
  await using peer = await peerOf(treeOf(file), { msize: MAX_MESSAGE });
  await peer.open(1, "f", 0);
  for (let tag = 0; tag < 80; tag++) peer.send(tag, `Tread 1 0 ${1 << 20}`);
  await until(() => waiting === 80);
  length = MEBIBYTE.length;
  grown.resolve();
  await peer.connection.closed;
});
