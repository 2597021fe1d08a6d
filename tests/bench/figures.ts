import assert from "node:assert/strict";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const ms = (time) => time === undefined ? "skipped" : `${time.toFixed(1)} ms`;
export const mb = (bytes) => bytes === undefined ? "skipped" : `${(bytes / 1e6).toFixed(1)} MB`;

export async function timed(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/**
 * Each contender's median time. They take turns, so that other load falls on all alike, and a first
 * turn that warms caches is not counted. A contender that is undefined gets no figure.
 */
export async function race(turns, contenders) {
  const entries = Object.entries(contenders).filter(([, action]) => action);
  const times = entries.map(() => []);
  for (let turn = 0; turn <= turns; turn++) {
    for (const [index, [, action]] of entries.entries()) times[index].push(await timed(action));
  }
  return Object.fromEntries(entries.map(([name], index) => [name, median(times[index].slice(1))]));
}

/** Runs a command in `world`, and gives its stdout. A failure must never count as a fast run. */
export async function succeed(world, words, options) {
  const { code, stdout, stderr } = await world.runCommand(words, options);
  assert.equal(code, 0, `${words.join(" ")}:\n${stdout}${stderr}`);
  return stdout;
}
