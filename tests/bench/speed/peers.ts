import { findProgram } from "../../support/need.ts";

/** Set once the benchmark is inside its own network namespace. */
export const ISOLATED = "OLLIE_BENCH_ISOLATED";

/** Why each peer that was asked for did not run. */
export const skipped = new Map();

/** The path of a peer's program, or undefined when it is skipped. */
export function findPeer(name) {
  const path = findProgram(name);
  if (!path) skipped.set(name, "it is not on PATH");
  else if (!Deno.env.has(ISOLATED)) skipped.set(name, "`unshare --net` or `ip` does not work here");
  return skipped.has(name) ? undefined : path;
}
