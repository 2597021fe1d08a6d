import assert from "node:assert/strict";
import { exists } from "../../lib/host/files/probes.ts";
import { mustRun } from "../support/shared.ts";
import { hostCases, prints, runScript } from "./cases.ts";

function freePort() {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

async function ownSteps(t, { world, space, open }) {
  await t.step("the canaries prove every control that the manual claims", async () => {
    const { controls } = (await space.describe()).report;
    const claimed = ["read", "write", "metadata", "protect", "hide", "network", "sockets"];
    assert.deepEqual(claimed.filter((name) => controls[name].level !== "enforced"), []);
    assert.equal(controls.processes.level, "degraded");
  });

  await t.step("the python3 shim and zsh run, and the user's temp folder is closed", async () => {
    await prints(space, "/usr/bin/python3 -c 'print(42)'", "42\n");
    await prints(space, "/bin/zsh -c 'cat <<<42'", "42\n");
    const temp = (await mustRun("getconf", ["DARWIN_USER_TEMP_DIR"])).trim();
    await prints(space, `ls '${temp}' || echo closed`, "closed\n");
  });

  await t.step("arguments, shared memory and clones are closed; a Java server is not", async () => {
    const [cwd, port] = [world.workspace, freePort()];
    await mustRun("cc", ["-o", "probe", `${import.meta.dirname}/darwin_probe.c`], { cwd });
    const hidden = world.write("nest/hidden", "secret");
    const probe = (clone) => `./probe ${Deno.pid} ${port} nest ${clone}`;
    assert.equal(
      await mustRun("sh", ["-c", probe("unconfined")], { cwd }),
      "arguments\nmemory\nclone\ninterfaces\nlisten\n",
    );
    const confined = open("probe", { hide: [hidden], ports: { publish: [port] } });
    await prints(confined, probe("confined"), "interfaces\nlisten\n");
  });

  await t.step("a protected name cannot be made under another case", async () => {
    const path = `${world.workspace}/absent`;
    await prints(open("case", { protect: [path] }), "mkdir ABSENT; echo ran", "ran\n");
    assert(!exists(path));
  });

  await t.step("the top of a writable tree cannot be removed", async () => {
    const empty = `${world.root}/empty`;
    Deno.mkdirSync(empty);
    const { stderr } = await runScript(open("top", { write: [empty] }), `rmdir '${empty}'`);
    assert.match(stderr, /not permitted/);
    assert(exists(empty));
  });
}

hostCases("darwin/seatbelt", { ownSteps });
