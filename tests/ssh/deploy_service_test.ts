import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { shellQuote } from "../../lib/base/shell_quote.ts";
import { userDenoDir } from "../../lib/host/self.ts";
import { openToolHost } from "../../lib/toolclient/hosts.ts";
import { testWith } from "../support/need.ts";
import { CHECKOUT } from "../support/shared.ts";
import { needsSshd } from "../support/sshd.ts";
import { ALL, gate, NOW, text } from "../support/toolsrv.ts";
import { eventually } from "../support/world.ts";
import { emptyHost } from "./deployment.ts";

/** Does `action` in one workspace, over a link of its own. */
async function visit({ remote }, toolsrv, action) {
  const host = openToolHost({ kind: "ssh", host: remote.host, toolsrv }, {
    env: () => remote.env,
    onProgress() {},
  });
  try {
    const context = () => ({ env: { PATH: "/usr/bin:/bin" }, privatePaths: [] });
    return await action(host.sandbox("key", { cwd: remote.workspace, policy: {} }, context));
  } finally {
    await host.close();
  }
}

const startJob = (workspace) =>
  workspace.exec("job", { command: `${gate("go")}; echo done`, timeoutMs: 60_000 }, NOW);
const jobOutput = async (workspace) => text((await workspace.progress("job", ALL)).output);

testWith(needsSshd(), "the remote toolsrv exits when idle, and never under a job", async () => {
  await using host = await emptyHost({ ownCache: false, env: { OLLIE_REMOTE_IDLE: "700ms" } });
  const { world, remote } = host;
  await visit(host, remote.toolsrv, startJob);
  await delay(1600);
  assert.ok(remote.servicePid());
  world.write(join(remote.workspace, "go"), "");
  await eventually("it has exited", () => !remote.servicePid());
  assert.equal(await visit(host, remote.toolsrv, jobOutput), "done\n");
});

testWith(
  needsSshd(),
  "another build, run from source, takes over only once the job is done",
  async () => {
    await using host = await emptyHost({ ownCache: false });
    const { world, remote } = host;
    const other = [
      "env",
      `DENO_DIR=${userDenoDir()}`,
      `NPM_CONFIG_REGISTRY=${world.env.NPM_CONFIG_REGISTRY ?? ""}`,
      Deno.execPath(),
      "run",
      "-A",
      join(CHECKOUT, "toolsrv/main.ts"),
    ].filter((word) => !word.endsWith("=")).map(shellQuote).join(" ");
    await visit(host, remote.toolsrv, startJob);
    const first = remote.servicePid();
    await visit(host, other, async (workspace) => {
      assert.equal((await workspace.progress("job", NOW)).status.state, "running");
      assert.equal(remote.servicePid(), first);
      world.write(join(remote.workspace, "go"), "");
      assert.equal(await jobOutput(workspace), "done\n");
    });
    assert.equal(await visit(host, other, jobOutput), "done\n");
    assert.notEqual(remote.servicePid(), first);
  },
);

testWith(needsSshd(), "a toolsrv with other folders hides the socket and token too", async () => {
  await using host = await emptyHost({ ownCache: false });
  const { world, remote } = host;
  await visit(host, remote.toolsrv, (workspace) => workspace.progress("none", NOW));
  const [{ name }] = Deno.readDirSync(remote.bridged);
  const place = join(remote.bridged, name);
  assert.match(world.read(join(place, "token")), /^\w{64}/);
  world.write(join(remote.home, ".local/share/seen"), "seen\n");
  const policy = world.write("policy.yaml", "read: [~/.local/share]\n");
  const line = `cat ${remote.home}/.local/share/seen ${place}/token; ls ${place}`;
  const { stdout, stderr } = await world.toolsrv([
    "run",
    "--policy",
    policy,
    "--",
    "sh",
    "-c",
    line,
  ], { env: { HOME: remote.home } });
  assert.equal(stdout, "seen\n", stderr);
});
