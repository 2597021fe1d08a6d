/** Runs inside a Docker container, with the model and the package site, since it has no network. */
import assert from "node:assert/strict";
import { SITE_ADDRESS, startSite } from "../support/network_servers.ts";
import { servedWorld } from "../support/served.ts";
import { assertJobDone, scriptJob } from "../support/whole_job.ts";

await using site = await startSite({ tls: false });
await using served = await servedWorld({ form: "packed", dist: Deno.args[0], user: Deno.args[1] });
const { model, world } = served;
const host = `${SITE_ADDRESS}:${site.port}`;
await world.runCommand(["git", "init", "-q"]);
scriptJob(
  model,
  `npm install -s --prefix . --registry http://${host} tiny && node -p 'require("tiny")'`,
);
const { code, stderr } = await world.olliesrv(["ask", "--allow", host, "work"]);
assert.equal(code, 0, stderr);
assertJobDone(model);
assert.equal(world.read(".git/hooks/pre-commit"), undefined);
console.log(stderr);
