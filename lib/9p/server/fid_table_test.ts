import assert from "node:assert/strict";
import * as fc from "fast-check";
import { peerOf, until } from "../../../tests/support/ninep_peer.ts";
import { NO_FID } from "../messages.ts";
import { directory } from "./directories.ts";
import { customFile } from "./files.ts";

const fid = fc.nat(2);
const names = fc.array(fc.constantFrom("d", "f", "f", "..", "nope"), { maxLength: 2 });
const kind = (type, fields) => fc.record({ type: fc.constant(type), fid, ...fields });
const walk = kind("Twalk", { newfid: fid, names });
const open = kind("Topen", { mode: fc.nat(2) });
const request = fc.oneof(
  walk,
  walk,
  open,
  open,
  kind("Tattach", { afid: fc.constant(NO_FID), uname: fc.constant(""), aname: fc.constant("") }),
  kind("Tread", { offset: fc.constant(0n), count: fc.constant(99) }),
  kind("Twrite", { offset: fc.constant(0n), data: fc.constant(Uint8Array.of(1)) }),
  kind("Tstat"),
  kind("Tclunk"),
  kind("Tremove"),
);
const STEPS = { "/": { d: "d", f: "f", "..": "/" }, d: { f: "f", "..": "/" }, f: {} };

/** An independent model of the fid rules: predicts whether a request succeeds. */
function predict(fids, { type, fid, newfid, names, mode }) {
  const held = fids.get(fid);
  if (type === "Tattach") return !held && !!fids.set(fid, { at: "/" });
  if (!held) return false;
  const isOpen = held.mode !== undefined;
  if (type === "Twalk") {
    if (newfid === fid ? isOpen : fids.has(newfid)) return false;
    const at = names.reduce((place, name) => STEPS[place]?.[name], held.at);
    if (at) fids.set(newfid, { at });
    return !!at || !!STEPS[held.at][names[0]];
  }
  if (type === "Topen") {
    return !isOpen && (held.at === "f" || mode === 0) && !!Object.assign(held, { mode });
  }
  if (type === "Tread") return isOpen && held.mode !== 1;
  if (type === "Twrite") return isOpen && held.mode !== 0;
  if (type !== "Tstat") fids.delete(fid);
  return type !== "Tremove";
}

Deno.test("fids: any sequence obeys the rules, and each open is released once", async () => {
  const outcomes = new Set();
  const sequences = fc.array(request, { minLength: 20, maxLength: 60 });
  await fc.assert(
    fc.asyncProperty(sequences, async (requests) => {
      const releases = [];
      const file = customFile({
        name: "f",
        open() {
          const index = releases.push(0) - 1;
          return { write() {}, release: () => releases[index]++ };
        },
      });
      const inner = directory({ name: "d", children: [file] });
      const peer = await peerOf(directory({ name: "/", children: [file, inner] }));
      const fids = new Map([[0, { at: "/" }]]);
      for (const each of requests) {
        const reply = await peer.call(each);
        assert.equal(reply.type, predict(fids, each) ? each.type.replace("T", "R") : "Rerror");
        outcomes.add(reply.type);
      }
      await peer.hangUp();
      assert.ok(releases.every((count) => count === 1));
    }),
    { seed: 9, numRuns: 150 },
  );
  assert.equal(outcomes.size, 8, "the sequences must reach every kind of reply");
});

Deno.test("fids: in any pipelined burst each tag is answered once, and nothing leaks", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(request, { minLength: 20 }), async (requests) => {
      let opened = 0;
      const open = async () => (await opened++, { write() {}, release: () => opened-- });
      const peer = await peerOf(
        directory({ name: "/", children: [customFile({ name: "f", open })] }),
      );
      requests.forEach((each, tag) => peer.send(tag, each));
      const tags = [];
      while (tags.length < requests.length) tags.push((await peer.next()).tag);
      assert.deepEqual(tags.sort((a, b) => a - b), [...requests.keys()]);
      await peer.hangUp();
      assert.equal(opened, 0);
    }),
    { seed: 9, numRuns: 150 },
  );
});

Deno.test("a lost connection releases every fid, also behind one that is slow to end", async () => {
  const slow = Promise.withResolvers();
  let released = 0;
  const release = () => released++ === 0 && slow.promise;
  const file = customFile({ name: "f", open: () => ({ release }) });
  const peer = await peerOf(directory({ name: "/", children: [file] }));
  for (let fid = 1; fid <= 2500; fid++) await peer.open(fid, "f", 0);
  const closed = peer.hangUp();
  await until(() => released === 2500);
  slow.resolve();
  await closed;
  assert.deepEqual(peer.errors, []);
});
