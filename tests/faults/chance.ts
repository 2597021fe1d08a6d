import { createHash } from "node:crypto";

export const KILLS = Deno.env.get("OLLIE_CRASH_KILLS");
export const SEED = Deno.env.get("OLLIE_CRASH_SEED") ?? "1";

/** In [0, 1), and the same for the same seed and words. */
export const chance = (...words) =>
  createHash("sha256").update([SEED, ...words].join(" ")).digest().readUInt32BE() / 2 ** 32;
