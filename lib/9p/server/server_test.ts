import assert from "node:assert/strict";
import { peerOf, show, until } from "../../../tests/support/ninep_peer.ts";
import { sampleTree } from "../../../tests/support/ninep_tree.ts";
import { decodeEntries } from "../codec.ts";
import { MODE_DIRECTORY, NO_FID, UNCHANGED } from "../messages.ts";
import { directory } from "./directories.ts";
import { customFile, textFile } from "./files.ts";

const treeOf = (...children) => directory({ name: "/", children });
const wstat = async (peer, fid, change) =>
  show(await peer.call({ type: "Twstat", fid, stat: { ...UNCHANGED, ...change } }));

Deno.test("server: versions are negotiated, and a second one resets the connection", async () => {
  const { root, seen, waiters } = sampleTree();
  await using peer = await peerOf(root, { bare: true });
  await peer.play(`
    Tclunk 0                  -> Rerror Invalid argument: send Tversion first
    Tversion 8192 9P1         -> Rversion 8192 unknown
    Tclunk 0                  -> Rerror Invalid argument: send Tversion first
    Tversion 10 9P2000        -> Rerror Invalid argument: msize must be at least 256
    Tversion 8192 9P2000.u    -> Rversion 8192 9P2000
    Tversion 9999999 9P2000.L -> Rversion 1048576 9P2000
    Tauth 9 nobody            -> Rerror authentication not required
    Tattach 0 ${NO_FID} nobody -> Rattach`);
  await peer.open(1, "inbox", 1);
  await peer.open(2, "wait", 0);
  await peer.play(`
    5 > Tread 2 0 10
    Twrite 1 0 draft     -> Rwrite 5
    Tversion 8192 9P2000 -> Rversion 8192 9P2000
    Tclunk 1             -> Rerror Bad file descriptor`);
  assert.deepEqual([seen, waiters.size], [[], 0]);
});

Deno.test("server: a bad message gets Rerror, and a bad size closes the connection", async () => {
  for (const size of [[6, 0, 0, 0], [1, 32, 0, 0]]) {
    await using peer = await peerOf(sampleTree().root);
    peer.wire.send(Uint8Array.of(7, 0, 0, 0, 12, 3, 0, 8, 0, 0, 0, 120, 4, 0, 0));
    await peer.play(`
      3 < Rerror Invalid argument: message type 12 is not in 9P2000
      4 < Rerror Invalid argument: a 9P message is cut short
      Rclunk  -> Rerror Invalid argument: Rclunk is not a request
      Tstat 0 -> Rstat`);
    peer.wire.send(Uint8Array.from(size));
    assert.equal(await peer.next(), undefined);
  }
});

Deno.test("server: walks and opens follow the manual, and have no effect", async () => {
  const { root, seen, addJob } = sampleTree();
  addJob("a");
  await using peer = await peerOf(root);
  await peer.play(`
    Twalk 0 1 nope             -> Rerror file not found
    Twalk 0 1 jobs/a           -> Rerror file not found
    Twalk 0 1 ,jobs            -> Rerror file not found
    Twalk 0 1 jobs,nope        -> Rwalk 1
    Tstat 1                    -> Rerror Bad file descriptor
    Twalk 0 1 ${Array(17).fill("..")} -> Rerror Invalid argument
    Twalk 0 1 ..,jobs,a,..,..  -> Rwalk 5
    Twalk 0 1                  -> Rerror Bad file descriptor
    Twalk 1 1 jobs,nope        -> Rwalk 1
    Topen 1 1                  -> Rerror Is a directory
    Twalk 1 1 hello            -> Rwalk 1
    Twalk 1 2 x                -> Rerror not a directory
    Tread 1 0 9                -> Rerror Bad file descriptor
    Topen 1 1                  -> Rerror permission denied
    Topen 1 16                 -> Rerror permission denied
    Topen 1 0                  -> Ropen
    Topen 1 0                  -> Rerror Bad file descriptor
    Twrite 1 0 x               -> Rerror Bad file descriptor
    Tremove 1                  -> Rerror permission denied
    Tclunk 1                   -> Rerror Bad file descriptor`);
  for (const name of ["inbox", "ctl", "new"]) {
    await peer.open(1, name, 0x11);
    assert.equal(await wstat(peer, 1, { length: 0n, mtime: 5, atime: 5, muid: "x" }), "Rwstat");
    await peer.play(`Twrite 1 0 "" -> Rwrite 0 \n Tclunk 1 -> Rclunk`);
  }
  assert.deepEqual(seen, []);
});

Deno.test("server: a clunk frees its fid at once, and is answered after the handler", async () => {
  const saved = Promise.withResolvers();
  await using peer = await peerOf(treeOf(textFile({ name: "f", take: () => saved.promise })));
  await peer.open(1, "f", 1);
  await peer.play(`
    Twrite 1 0 x -> Rwrite 1
    2 > Tclunk 1
    Twalk 0 1 f  -> Rwalk 1
    3 > Tflush 2
    Tstat 1      -> Rstat`);
  saved.resolve();
  await peer.play(`2 < Rclunk \n 3 < Rflush`);
});

Deno.test("server: a blocked read holds up nothing, and ends on flush, clunk or drop", async () => {
  const { root, waiters, append } = sampleTree();
  await using peer = await peerOf(root);
  await peer.open(1, "wait", 0);
  await peer.play(`
    2 > Tread 1 0 99
    Tstat 1   -> Rstat
    2 > Tstat 1
    2 < Rerror Invalid argument: tag 2 is in use
    Tflush 2  -> Rflush
    Tflush 77 -> Rflush
    Tflush 1  -> Rflush
    2 > Tread 1 0 99
    Tstat 1   -> Rstat`);
  append("woken");
  await peer.play(`2 < Rread "woken" \n 2 > Tread 1 0 99 \n Tstat 1 -> Rstat \n 3 > Tclunk 1`);
  const replies = [show(await peer.next()), show(await peer.next())].sort();
  assert.deepEqual(replies, ["Rclunk", "Rerror Interrupted system call"]);
  await peer.open(1, "events", 0);
  peer.send(2, "Tread 1 5 99");
  await until(() => waiters.size === 1);
  await peer.hangUp();
  assert.equal(waiters.size, 0);
});

Deno.test("server: a read that ignores its signal still gets Rflush, and no late reply", async () => {
  const late = Promise.withResolvers();
  await using peer = await peerOf(treeOf(textFile({ name: "f", read: () => late.promise })));
  await peer.open(1, "f", 0);
  await peer.play(`2 > Tread 1 0 9 \n Tstat 1 -> Rstat \n Tflush 2 -> Rflush`);
  late.resolve("late");
  await peer.play(`Tstat 1 -> Rstat \n Tclunk 1 -> Rclunk`);
});

Deno.test("server: pipelined requests on a fid wait for its slow write", async () => {
  const gate = Promise.withResolvers();
  const calls = [];
  const open = () => ({
    write: async () => (await gate.promise, calls.push("write")),
    read: () => (calls.push("read"), new Uint8Array()),
    commit: () => calls.push("commit"),
    release: () => calls.push("release"),
  });
  await using peer = await peerOf(treeOf(customFile({ name: "f", open })));
  await peer.play(`
    2 > Twalk 0 1 f
    3 > Topen 1 2
    4 > Twrite 1 0 x
    5 > Tread 1 0 9
    6 > Tclunk 1
    2 < Rwalk 1
    3 < Ropen
    Tstat 0 -> Rstat`);
  gate.resolve();
  for (let replies = 0; replies < 3; replies++) assert.notEqual((await peer.next()).type, "Rerror");
  assert.deepEqual(calls, ["write", "read", "commit", "release"]);
});

Deno.test("server: directories are read in whole entries, keeping their place", async () => {
  const { root, addJob } = sampleTree();
  for (const name of ["a", "b", "c"]) addJob(name);
  await using peer = await peerOf(root);
  await peer.open(1, "jobs", 0);
  const first = await peer.call("Tread 1 0 130");
  const at = first.data.length;
  addJob("d");
  await peer.play(`Tread 1 ${at} 10 -> Rread "" \n Tread 1 7 99 -> Rerror Invalid argument`);
  const names = ({ data }) => decodeEntries(data).map(({ name }) => name).join("");
  const [rest, again] = [await peer.call(`Tread 1 ${at} 999`), await peer.call("Tread 1 0 999")];
  assert.deepEqual([first, rest, again].map(names), ["ab", "c", "abcd"]);
});

Deno.test("server: qids survive a rename, and are new after remove and create", async () => {
  await using peer = await peerOf(sampleTree().root);
  const create = async (name) => {
    await peer.play("Twalk 0 1 jobs -> Rwalk 1");
    return await peer.call(`Tcreate 1 ${name} ${MODE_DIRECTORY + 0o755} 0`);
  };
  const { qid } = await create("a");
  const before = (await peer.call("Twalk 0 2 jobs,a,name")).qids;
  assert.equal(await wstat(peer, 1, { name: "b", mode: 0 }), "Rerror permission denied");
  assert.equal(await wstat(peer, 1, { name: "x/y" }), "Rerror Invalid argument");
  assert.equal(await wstat(peer, 2, { name: "b" }), "Rerror permission denied");
  assert.equal(await wstat(peer, 1, { name: "b" }), "Rwstat");
  await peer.play("Tremove 2 -> Rremove");
  assert.deepEqual((await peer.call("Twalk 0 2 jobs,b,name")).qids, before);
  assert.deepEqual(before.map(({ type, version }) => [type, version]), [[128, 0], [128, 0], [
    0,
    0,
  ]]);
  assert.ok(before.every(({ path }) => path < 2n ** 56n));
  await peer.play("Tremove 1 -> Rremove");
  assert.notEqual((await create("b")).qid.path, qid.path);
  await peer.play("Tclunk 1 -> Rclunk");
  assert.equal(show(await create("b")), "Rerror file already exists");
  await peer.play(
    `Tcreate 1 .. 0 0 -> Rerror Invalid argument \n Tcreate 0 x 0 0 -> Rerror permission denied`,
  );
  await peer.open(3, "jobs,b", 0x40);
  await peer.play("Tclunk 3 -> Rclunk \n Twalk 0 3 jobs,b -> Rwalk 1");
});

Deno.test("server: a handler's own failure is sent bare at open, logged, and kept short", async () => {
  const fail = () => Promise.reject(new Error("é".repeat(50_000)));
  const root = treeOf(customFile({ name: "f", open: fail }), textFile({ name: "g", read: fail }));
  await using peer = await peerOf(root, { msize: 256 });
  await peer.play("Twalk 0 1 f -> Rwalk 1 \n Topen 1 0 -> Rerror i/o error");
  assert.equal(peer.errors.length, 1);
  await peer.open(2, "g", 0);
  assert.match((await peer.call("Tread 2 0 9")).ename, /^i\/o error: é{100,120}\D?$/);
});
