import assert from "node:assert/strict";
import * as fc from "fast-check";
import { peerOf } from "../../../tests/support/ninep_peer.ts";
import { sampleTree } from "../../../tests/support/ninep_tree.ts";
import { toBytes } from "../../base/bytes.ts";

function transcript(name, path, mode, lines, expected = []) {
  Deno.test(`files: ${name}`, async () => {
    const { root, seen } = sampleTree();
    const peer = await peerOf(root);
    await peer.open(1, path, mode);
    await peer.play(lines);
    await peer.hangUp();
    assert.deepEqual(seen, expected);
  });
}

transcript(
  "text is a snapshot until it is read from the start again",
  "count",
  0,
  `
  Tread 1 0 4 -> Rread "read"
  Tread 1 4 9 -> Rread " 1"
  Tread 1 6 9 -> Rread ""
  Tread 1 0 9 -> Rread "read 2"`,
);

transcript("text is discarded when the connection drops", "inbox", 1, "Twrite 1 0 x -> Rwrite 1");

transcript(
  "past the limit the write fails, and no part is taken",
  "small",
  1,
  `
  Twrite 1 0 abc -> Rwrite 3
  Twrite 1 3 de  -> Rerror Invalid argument: small takes at most 4 bytes; write less
  Twrite 1 3 d   -> Rerror Invalid argument: small takes at most 4 bytes; write less
  Tclunk 1       -> Rclunk`,
);

transcript(
  "lines act as they are written, and the last at close",
  "ctl",
  1,
  String.raw`
  Twrite 1 0 "one\r\n\ntw"       -> Rwrite 8
  Twrite 1 0 "o\nbad\nnever\n"   -> Rerror Invalid argument: that is bad
  Twrite 1 0 xxxxxxxxxxxxxxxxxxx -> Rerror Invalid argument: ctl takes at most 16 bytes; write less
  Twrite 1 0 "kill\nlast"        -> Rwrite 9
  Tclunk 1                       -> Rclunk`,
  ["one", "two", "last"],
);

transcript(
  "a request is answered once, whatever the offset",
  "new",
  2,
  `
  Tread 1 0 99   -> Rread "template"
  Twrite 1 8 a   -> Rwrite 1
  Twrite 1 9 b   -> Rwrite 1
  Tread 1 10 5   -> Rread "id of"
  Tread 1 0 99   -> Rread " ab"
  Tread 1 0 99   -> Rread ""
  Twrite 1 0 bad -> Rerror Invalid argument: that is bad
  Tread 1 0 99   -> Rerror i/o error: that is bad
  Twrite 1 0 c   -> Rwrite 1
  Tclunk 1       -> Rclunk`,
  ["made ab", "made c"],
);

transcript(
  "a refused request is not made at close",
  "new",
  1,
  `
  Twrite 1 0 b  -> Rwrite 1
  Twrite 1 1 ad -> Rerror Invalid argument: that is bad
  Tclunk 1      -> Rclunk`,
);

transcript(
  "a stored file can be appended to and truncated",
  "note",
  0x11,
  `
  Twrite 1 0 one -> Rwrite 3
  Tclunk 1       -> Rclunk
  Twalk 0 1 note -> Rwalk 1
  Topen 1 2      -> Ropen
  Twrite 1 3 two -> Rwrite 3
  Tread 1 0 99   -> Rread "onetwo"
  Twalk 0 2 note -> Rwalk 1
  Topen 2 18     -> Ropen
  Tread 2 0 99   -> Rread ""`,
);

Deno.test("files: a failed close is answered and logged", async () => {
  await using peer = await peerOf(sampleTree().root);
  await peer.open(1, "inbox", 1);
  await peer.play("Twrite 1 0 bad -> Rwrite 3 \n Tclunk 1 -> Rerror Invalid argument: that is bad");
  assert.deepEqual(peer.errors.map(({ message }) => message), ["that is bad"]);
});

Deno.test("files: a growing file has its length, and ends or blocks at it", async () => {
  const { root, append } = sampleTree();
  await using peer = await peerOf(root);
  await peer.open(1, "log", 0);
  await peer.open(2, "events", 0);
  append("abc");
  await peer.play(`2 > Tread 2 3 99 \n Tread 1 1 99 -> Rread "bc" \n Tread 1 3 99 -> Rread ""`);
  append("de");
  await peer.play(`2 < Rread "de"`);
  assert.equal((await peer.call("Tstat 1")).stat.length, 5n);
});

Deno.test("files: one text may come as writes split anywhere", async () => {
  const { root, seen } = sampleTree();
  await using peer = await peerOf(root);
  const texts = fc.string({ unit: "binary", minLength: 1 });
  await fc.assert(
    fc.asyncProperty(texts, fc.integer({ min: 1, max: 5 }), async (text, size) => {
      await peer.open(1, "inbox", 1);
      for (let at = 0, bytes = toBytes(text); at < bytes.length; at += size) {
        await peer.call({
          type: "Twrite",
          fid: 1,
          offset: BigInt(at),
          data: bytes.slice(at, at + size),
        });
      }
      await peer.play("Tclunk 1 -> Rclunk");
      assert.deepEqual(seen.splice(0), [`took ${text}`]);
    }),
    { seed: 9, numRuns: 50 },
  );
});
