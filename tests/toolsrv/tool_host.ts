import assert from "node:assert/strict";
import { TOOLS } from "../../lib/tools/tools.ts";
import { startToolsrv } from "../support/toolsrv.ts";
import { createWorld } from "../support/world.ts";

/**
 * Runs `body` with a real toolsrv, whose folders are those of a world. Its `open` makes a session,
 * and returns a function that calls that session's tools. `prepare` may equip the world first.
 */
export async function withToolHost(body, prepare) {
  await using world = await createWorld();
  await using _equipment = await prepare?.(world);
  await using toolsrv = await startToolsrv(world);
  const open = (policy = {}, substrate = undefined) => {
    const sandbox = toolsrv.sandbox(crypto.randomUUID(), { policy, substrate });
    return (name, args, { how = "run", ...given } = {}) =>
      TOOLS.find((tool) => tool.name === name)[how](args, {
        id: crypto.randomUUID(),
        signal: new AbortController().signal,
        ...given,
        sandbox: given.wrap?.(sandbox) ?? sandbox,
      });
  };
  await body(world, open);
}

export async function fails(pending, pattern) {
  const { text, isError } = await pending;
  assert.match(text, pattern);
  assert.ok(isError, text);
}

export async function succeeds(pending) {
  const { text, isError } = await pending;
  assert.ok(!isError, text);
  return text;
}
