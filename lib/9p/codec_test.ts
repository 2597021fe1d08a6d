import assert from "node:assert/strict";
import * as fc from "fast-check";
import { concat } from "../base/bytes.ts";
import { decode, decodeEntries, encode, encodeEntry, tagOf } from "./codec.ts";
import { ProtocolError } from "./errors.ts";
import { LAYOUTS } from "./messages.ts";
import { MessageStream } from "./wire.ts";

const SEEDED = { seed: 9, numRuns: 500 };
const plain = (fields) => fc.record(fields).map((value) => ({ ...value }));
const [u8, u16, u32] = [8, 16, 32].map((bits) => fc.integer({ min: 0, max: 2 ** bits - 1 }));
const u64 = fc.bigInt({ min: 0n, max: 2n ** 64n - 1n });
const string = fc.oneof(fc.string({ unit: "binary" }), fc.constant("\ufeffmark"));
const qid = plain({ type: u8, version: u32, path: u64 });
const names = { name: string, uid: string, gid: string, muid: string };
const stat = plain({
  type: u16,
  dev: u32,
  qid,
  mode: u32,
  atime: u32,
  mtime: u32,
  length: u64,
  ...names,
});
const data = fc.uint8Array({ maxLength: 300 });
const KINDS = {
  u8,
  u16,
  u32,
  u64,
  string,
  strings: fc.array(string),
  data,
  qid,
  qids: fc.array(qid),
  stat,
};
const message = fc.oneof(
  ...Object.entries(LAYOUTS).map(([type, [, layout]]) =>
    plain({
      type: fc.constant(type),
      ...Object.fromEntries(Object.entries(layout).map(([name, kind]) => [name, KINDS[kind]])),
    })
  ),
);

Deno.test("codec: the bytes are those of the manual", () => {
  const frame = encode(0x0102, { type: "Twalk", fid: 1, newfid: 2, names: ["é"] });
  assert.deepEqual([...frame], [
    21,
    0,
    0,
    0,
    110,
    2,
    1,
    1,
    0,
    0,
    0,
    2,
    0,
    0,
    0,
    1,
    0,
    2,
    0,
    195,
    169,
  ]);
});

Deno.test("codec: every message and listing comes back as it went", () => {
  fc.assert(
    fc.property(u16, message, (tag, sent) => {
      const frame = encode(tag, sent);
      assert.deepEqual([tagOf(frame), decode(frame)], [tag, sent]);
    }),
    SEEDED,
  );
  fc.assert(
    fc.property(fc.array(stat), (stats) => {
      assert.deepEqual(decodeEntries(concat(stats.map(encodeEntry))), stats);
    }),
    { ...SEEDED, numRuns: 50 },
  );
});

Deno.test("codec: a message cut short or padded is refused", () => {
  fc.assert(
    fc.property(message, fc.nat(), (sent, cut) => {
      const frame = encode(0, sent);
      for (const bad of [frame.slice(0, 4 + cut % (frame.length - 4)), concat([frame, [0]])]) {
        new DataView(bad.buffer).setUint32(0, bad.length, true);
        assert.throws(() => decode(bad), ProtocolError);
      }
    }),
    SEEDED,
  );
});

Deno.test("codec: a damaged message is refused, or is exactly some other message", () => {
  fc.assert(
    fc.property(message, fc.nat(), u8, (sent, at, byte) => {
      const frame = encode(0, sent);
      frame[at % frame.length] = byte;
      let decoded;
      try {
        decoded = decode(frame);
      } catch (error) {
        return error instanceof ProtocolError;
      }
      assert.deepEqual(encode(tagOf(frame), decoded), frame);
    }),
    SEEDED,
  );
});

Deno.test("codec: a value too large for its field is never cut to fit", () => {
  assert.throws(() => encode(0, { type: "Rerror", ename: "x".repeat(65536) }), RangeError);
  assert.throws(() => encode(0, { type: "Tread", fid: 0, offset: -1n, count: 1 }), RangeError);
});

Deno.test("wire: frames survive any splitting of the stream", async () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(fc.array(message), sizes, async (sent, sizes) => {
      let rest = concat(sent.map((each) => encode(0, each)));
      let turn = 0;
      const read = (into) => {
        const part = rest.subarray(0, sizes[turn++ % sizes.length]);
        into.set(part);
        rest = rest.subarray(part.length);
        return Promise.resolve(part.length || null);
      };
      assert.deepEqual(
        (await Array.fromAsync(new MessageStream({ read }).frames())).map(decode),
        sent,
      );
    }),
    { ...SEEDED, numRuns: 100 },
  );
});
