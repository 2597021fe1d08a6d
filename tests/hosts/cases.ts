/** What each system's own substrate must do, through the real program. */
import assert from "node:assert/strict";
import { exists } from "../../lib/host/files/probes.ts";
import { createWorld } from "../support/world.ts";

export function hostCases(label, accepted = []) {
  Deno.test(`${label} runs tools, and confines them`, async (t) => {
    await using world = await createWorld();
    const run = (script, ...flags) =>
      world.toolsrv(["run", "--substrate", label, ...accepted, ...flags, "sh", "-c", script]);
    const secret = `${world.home}/secret`;
    Deno.writeTextFileSync(secret, "kept");

    await t.step("output, exit code and workspace", async () => {
      const { code, stdout, stderr } = await run("echo hello >made; cat made; exit 3");
      assert.deepEqual([code, stdout], [3, "hello\n"], stderr);
      assert(exists(`${world.workspace}/made`));
    });
    await t.step("the home directory is closed", async () => {
      const { stdout } = await run(`cat '${secret}'; echo lost >'${secret}'; echo ran`);
      assert.deepEqual([stdout, Deno.readTextFileSync(secret)], ["ran\n", "kept"]);
    });
    await t.step("a background process ends with the sandbox", async () => {
      const { stdout } = await run("sleep 60 >/dev/null 2>&1 & echo $!");
      assert.match(stdout, /^\d+\n$/);
      const listed = await new Deno.Command("ps", { args: ["-o", "stat=", "-p", stdout.trim()] })
        .output();
      assert.match(new TextDecoder().decode(listed.stdout), /^\s*(Z.*\s*)?$/);
    });
  });
}
