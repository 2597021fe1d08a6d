/** Runs one script as the user would, and in a sandbox. */
import assert from "node:assert/strict";

/** `flags` go to every `toolsrv run`. A call's own come in `options.flags`. */
export function bothSides(world, flags = []) {
  const sh = (script) => ["bash", "-c", script];
  const outside = (script, options) => world.runCommand(sh(script), options);
  const inside = (script, { flags: own = [], ...options } = {}) =>
    world.toolsrv(["run", ...flags, ...own, "--", ...sh(script)], options);
  const succeeding = (run) => async (script, options) => {
    const { code, stdout, stderr } = await run(`set -e; ${script}`, options);
    assert.equal(code, 0, `${script}\n${stdout}${stderr}`);
    return stdout;
  };
  const [user, tool] = [outside, inside].map(succeeding);
  return {
    outside,
    inside,
    user,
    tool,
    /** Asserts that `script` succeeds on both sides with the same output, and returns that. */
    async same(script, options) {
      const expected = await user(script, options);
      assert.equal(await tool(script, options), expected);
      return expected;
    },
  };
}
