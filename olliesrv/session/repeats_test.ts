import assert from "node:assert/strict";
import { Repeats } from "./repeats.ts";

Deno.test("an hour of progress takes a dozen lines, and other news is not held back", () => {
  const repeats = new Repeats();
  const seconds = Array.from({ length: 3600 }, (_, second) => second);
  const shown = seconds.filter((second) => repeats.admits(`sent ${second / 10} MB`, second * 1000));
  assert.deepEqual(shown, [0, 2, 6, 14, 30, 62, 126, 254, 510, 1022, 2046]);
  assert(repeats.admits("starting toolsrv", 3_600_000));
  repeats.forget();
  assert(repeats.admits("sent 1 MB", 3_600_000));
});
