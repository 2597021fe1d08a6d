import assert from "node:assert/strict";
import * as fc from "fast-check";
import { decode, decodeEntries, encode, encodeEntry, tagOf } from "../../lib/9p/codec.ts";
import { ProtocolError } from "../../lib/9p/errors.ts";
import { UNCHANGED } from "../../lib/9p/messages.ts";
import { parse, peerOf } from "../support/ninep_peer.ts";
import { sampleTree } from "../support/ninep_tree.ts";
import { damaged, fuzz, isSlip } from "./fuzzing.ts";

const STAT = { ...UNCHANGED, name: "é" };
const REQUESTS = [
  ...["Tattach 9 4294967295 me", "Tauth 9 me", "Tflush 1", "Twalk 0 9 jobs,..,log"].map(parse),
  ...[1, 2, 3, 4, 5, 6].flatMap((fid) => [
    ...[`Tread ${fid} 0 100`, `Twrite ${fid} 0 "a b\\n"`, `Topen ${fid} 0`, `Tstat ${fid}`]
      .concat(`Tclunk ${fid}`, `Tremove ${fid}`, `Tcreate ${fid} made 2147484159 0`).map(parse),
    { type: "Twstat", fid, stat: STAT },
    { type: "Twstat", fid, stat: { ...UNCHANGED, length: 3n } },
  ]),
];
const body = damaged(fc.constantFrom(...REQUESTS.map((each) => encode(1, each).subarray(4))));

/** With a true size, so that the damage reaches the fields. */
function framed(bytes, tag = 1) {
  const frame = new Uint8Array(Math.max(7, bytes.length + 4));
  frame.set(bytes, 4);
  new DataView(frame.buffer).setUint32(0, frame.length, true);
  new DataView(frame.buffer).setUint16(5, tag, true);
  return frame;
}

function unlessRefused(read) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
  }
}

Deno.test("fuzz: a 9P message or listing is refused, or means exactly its bytes", async () => {
  await fuzz(1000, fc.tuple(body, damaged(fc.constant(encodeEntry(STAT)))), ([bytes, listing]) => {
    const frame = framed(bytes);
    const message = unlessRefused(() => decode(frame));
    if (message) assert.deepEqual(encode(tagOf(frame), message), frame);
    const entries = unlessRefused(() => decodeEntries(listing));
    if (entries) assert.deepEqual(entries.flatMap((each) => [...encodeEntry(each)]), [...listing]);
  });
});

Deno.test("fuzz: a 9P server answers each damaged request, and goes on serving", async () => {
  await fuzz(100, fc.array(body, { maxLength: 20, size: "max" }), async (bodies) => {
    await using peer = await peerOf(sampleTree().root);
    for (const [at, name] of ["inbox", "ctl", "new", "note"].entries()) {
      await peer.open(at + 1, name, at < 2 ? 1 : 2);
    }
    await peer.open(5, "jobs", 0);
    await peer.play("Twalk 0 6 jobs -> Rwalk 1");
    for (const [at, bytes] of bodies.entries()) {
      peer.wire.send(framed(bytes, 100 + at));
      assert.equal((await peer.next())?.tag, 100 + at);
    }
    await peer.play("Tversion 8192 9P2000 -> Rversion 8192 9P2000");
    assert.deepEqual(peer.errors.filter(isSlip), []);
  });
});
