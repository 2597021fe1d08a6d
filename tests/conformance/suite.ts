/** Runs the one conformance suite on a substrate, as each user, and reports each case as a step. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { programs, testWith } from "../support/need.ts";
import { mustRun, sharedFixture } from "../support/shared.ts";
import { createWorld, USERS } from "../support/world.ts";

export async function buildProbe() {
  const source = join(import.meta.dirname, "probe.c");
  const folder = await sharedFixture(
    "probe",
    (folder) =>
      mustRun("cc", ["-static", "-pthread", "-O1", "-w", "-o", join(folder, "probe"), source]),
  );
  return join(folder, "probe");
}

/** Reports each line of the runner's output as a step, and returns the results. */
export async function reportCases(t, output) {
  const results = output.split("\n").filter(Boolean).map(JSON.parse);
  for (const { name, failure, skipped } of results) {
    await t.step({
      name: skipped ? `${name} (skipped: ${skipped})` : name,
      ignore: Boolean(skipped),
      fn() {
        if (failure) throw new Error(failure);
      },
    });
  }
  return results;
}

/**
 * `target.label` names the substrate. `target.policy` is added to every case's, `target.landlockAbi`
 * runs an older kernel's plan, and `target.only` picks cases by a pattern.
 */
export function conformance(title, target, { users = USERS, lacks = [], prepare } = {}) {
  for (const user of users) {
    testWith([programs("cc", "git"), ...lacks], `${title} conforms, as ${user}`, async (t) => {
      await using world = await createWorld({ user, env: { OPENAI_API_KEY: "sk-conformance" } });
      await using prepared = await prepare?.(world);
      const only = Deno.env.get("OLLIE_TEST_CASES") ?? target.only;
      const settings = JSON.stringify({ ...target, only, probe: await buildProbe() });
      const [deno, ...rest] = world.command("toolsrv");
      const runner = join(rest.at(-1), "../../tests/conformance/runner.ts");
      const child = world.spawnCommand([deno, "run", "-A", "--quiet", runner, settings]);
      const { code, stdout, stderr } = await child.output();
      const results = await reportCases(t, new TextDecoder().decode(stdout));

      assert.equal(await prepared?.containers() ?? "", "", "containers were left");
      if (code !== 0 || results.length === 0) {
        throw new Error(`the runner exited ${code}: ${new TextDecoder().decode(stderr)}`);
      }
    });
  }
}
