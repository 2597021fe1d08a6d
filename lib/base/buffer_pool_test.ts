import assert from "node:assert/strict";
import { BufferPool } from "./buffer_pool.ts";

const MIB = 2 ** 20;

Deno.test("a buffer is handed out again only once it is back, and few are kept", () => {
  const pool = new BufferPool();
  const taken = Array.from({ length: 20 }, () => pool.take(MIB - 1));
  const buffers = new Set(taken.map(({ buffer }) => buffer));
  assert.equal(buffers.size, 20);
  for (const each of taken) pool.give(each.subarray(10));
  const again = taken.map(() => pool.take(MIB));
  assert.equal(new Set(again.map(({ buffer }) => buffer)).size, 20);
  assert.equal(again.filter(({ buffer }) => buffers.has(buffer)).length, 8);
  assert(again.every(({ length }) => length === MIB));
});
