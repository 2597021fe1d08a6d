import assert from "node:assert/strict";
import { join } from "node:path";
import { envFilePath } from "../../lib/host/files/env_file.ts";
import { readUserFile } from "../../lib/host/files/user_file.ts";
import { backendVariables } from "../../olliesrv/providers/shared/settings.ts";
import { createWorld } from "../support/world.ts";

const PROMPT = "Use the bash tool to run `sh code.sh`, then tell me the number that it printed.";

// Uses the model that the variables or the `env` file name, else a local server.
Deno.test("a real model calls a tool in the sandbox, and answers from its result", async () => {
  const env = { OLLIE_DETECT_URLS: undefined, ...backendVariables(Deno.env.toObject()) };
  await using world = await createWorld({ env });
  world.write(join(world.config, "env"), readUserFile(envFilePath()) ?? "", 0o600);
  // Fewer tools make a shorter prompt, which a CPU reads minutes sooner.
  world.write(join(world.config, "agents/default.json"), JSON.stringify({ tools: ["bash"] }));
  // The number is in no prompt and no file, so only the tool's result can tell it to the model.
  const half = 10_000 + Math.floor(Math.random() * 30_000);
  world.write("code.sh", `echo $((${half} * 2))\n: >ran\n`);

  const ask = world.spawn("olliesrv", ["ask", "--name", "live", "--timeout", "900", PROMPT], {
    stderr: "inherit",
  });
  const [reply, { code }] = await Promise.all([new Response(ask.stdout).text(), ask.status]);
  assert.equal(code, 0, "ask failed; its error is above");
  for (const file of ["cfg", "chat", "usage"]) {
    console.log((await world.olliesrv(["read", `s/live/${file}`])).stdout);
  }
  assert.notEqual(world.read("ran"), undefined, "the model did not run the script");
  assert.match(reply.replace(/[,\s]/g, ""), new RegExp(`${half * 2}`));
  const sandbox = JSON.parse((await world.olliesrv(["read", "s/live/sandbox"])).stdout);
  assert.equal(sandbox.controls.write.level, "enforced");
});
