import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { decode, encode, tagOf } from "../../lib/9p/codec.ts";
import { LAYOUTS, NO_FID } from "../../lib/9p/messages.ts";
import { serve } from "../../lib/9p/server/server.ts";
import { MessageStream } from "../../lib/9p/wire.ts";
import { toBytes, toText } from "../../lib/base/bytes.ts";
import { streamPair } from "./stream_pair.ts";

const PARSE = {
  u64: BigInt,
  data: toBytes,
  string: String,
  strings: (text) => text === "" ? [] : text.split(","),
};

/** `Twrite 1 0 "a b"` is a message with its fields in wire order. Names are joined by commas. */
export function parse(line) {
  const [type, ...words] = line.match(/"(\\.|[^"])*"|\S+/g).map((word) =>
    word[0] === '"' ? JSON.parse(word) : word
  );
  const fields = Object.entries(LAYOUTS[type][1]).map((
    [name, kind],
    at,
  ) => [name, (PARSE[kind] ?? Number)(words[at] ?? "")]);
  return { type, ...Object.fromEntries(fields) };
}

export function show(reply) {
  const detail = {
    Rversion: () => `${reply.msize} ${reply.version}`,
    Rerror: () => reply.ename,
    Rwalk: () => reply.qids.length,
    Rread: () => JSON.stringify(toText(reply.data)),
    Rwrite: () => reply.count,
  }[reply.type]?.();
  return detail === undefined ? reply.type : `${reply.type} ${detail}`;
}

/** Talks to a served tree in bare messages. Unless `bare`, fid 0 is attached. */
export async function peerOf(root, { bare, msize = 8192, ...options } = {}) {
  const [near, far] = streamPair();
  const errors = [];
  const connection = serve(far, root, { onError: (error) => errors.push(error), ...options });
  const wire = new MessageStream(near);
  const frames = wire.frames();
  const send = (tag, message) =>
    wire.send(encode(tag, typeof message === "string" ? parse(message) : message));

  async function next() {
    const { value } = await frames.next();
    return value && { tag: tagOf(value), ...decode(value) };
  }

  /** Each line is `REQUEST -> REPLY`, or `TAG > REQUEST` and `TAG < REPLY` apart. */
  async function play(transcript) {
    for (const line of transcript.trim().split(/\s*\n\s*/)) {
      const [, tag = "1", way, rest = line] = /^(\d+) ([<>]) (.*)/.exec(line) ?? [];
      const [request, expected] = way === "<" ? [undefined, rest] : rest.split(/\s+-> /);
      if (request) send(Number(tag), request);
      if (!expected) continue;
      const reply = await next();
      assert.equal(`${reply.tag} ${show(reply)}`, `${tag} ${expected}`, line + ": " + show(reply));
    }
  }

  if (!bare) {
    await play(`
      Tversion ${msize} 9P2000 -> Rversion ${msize} 9P2000
      Tattach 0 ${NO_FID} nobody -> Rattach`);
  }
  const hangUp = () => (wire.close(), connection.closed);
  return {
    wire,
    connection,
    errors,
    send,
    next,
    play,
    hangUp,
    call: (message) => (send(1, message), next()),
    async open(fid, path, mode) {
      await play(`
        Twalk 0 ${fid} ${path} -> Rwalk ${path.split(",").length}
        Topen ${fid} ${mode} -> Ropen`);
    },
    [Symbol.asyncDispose]: hangUp,
  };
}

export async function until(condition) {
  for (let turns = 0; !condition(); turns++) {
    assert.ok(turns < 100_000, `never held: ${condition}`);
    await setImmediate();
  }
}
