import assert from "node:assert/strict";
import { join } from "node:path";
import { programs, testWith } from "../support/need.ts";
import { CHECKOUT, copyCheckout, mustRun, namesIn } from "../support/shared.ts";
import { createWorld, eventually } from "../support/world.ts";
import { allBuiltFiles, INSTALL_SCRIPT, serveFolder } from "./release.ts";

const EVERYTHING = ["olliesrv", "toolsrv", "toolsrv-linux-aarch64", "toolsrv-linux-x86_64"];
const PLIST = join(CHECKOUT, "deploy/launchd/ollie.olliesrv.plist");

/** Has the olliesrv in `bin` run an agent, whose tool writes the file `name`. */
async function assertWorks(world, bin, name = "made") {
  const call = { name: "bash", args: { command: `echo $((6 * 7)) > ${name}` } };
  world.write("script.yaml", JSON.stringify({ steps: [{ calls: [call] }, { text: "Done." }] }));
  const ask = [join(bin, "olliesrv"), "ask", "--backend=replay", "--model=script.yaml", "go"];
  const { code, stdout, stderr } = await world.runCommand(ask);
  assert.deepEqual([code, stdout, world.read(name)], [0, "Done.\n", "42\n"], stderr);
}

async function succeeds(world, words, options) {
  const result = await world.runCommand(words, options);
  assert.equal(result.code, 0, result.stderr);
  return result;
}

testWith(
  programs("curl", "python3", "systemd-analyze"),
  "installed from a folder, then from a URL over the running copy, it runs an agent",
  async (test) => {
    await using world = await createWorld();
    const [dist, bin] = [await allBuiltFiles(), join(world.home, ".local/bin")];
    await succeeds(world, ["sh", INSTALL_SCRIPT, dist]);
    assert.deepEqual(namesIn(bin), EVERYTHING);
    await assertWorks(world, bin);

    const service = world.servicePid();
    await using server = serveFolder(dist);
    const input = Deno.readFileSync(INSTALL_SCRIPT);
    const again = await succeeds(world, ["sh", "-s", "--", "--no-remote", server.url], { input });
    assert.match(again.stderr, /olliesrv stop/);
    await assertWorks(world, bin, "again");
    assert.equal(world.servicePid(), service);
    await world.killService("SIGTERM");

    await test.step("systemd accepts the unit", async () => {
      const unit = join(CHECKOUT, "deploy/systemd/olliesrv.service");
      const { stderr } = await succeeds(world, ["systemd-analyze", "--user", "verify", unit], {
        env: { XDG_RUNTIME_DIR: world.root },
      });
      assert.doesNotMatch(stderr, /olliesrv/);
    });

    await test.step("the launchd agent's command starts the service, and stops with 0", async () => {
      const parse =
        "import json,plistlib,sys; print(json.dumps(plistlib.load(open(sys.argv[1],'rb'))))";
      const agent = JSON.parse(await mustRun("python3", ["-c", parse, PLIST]));
      Deno.mkdirSync(join(world.home, "Library/Logs"), { recursive: true });
      const child = world.spawnCommand(agent.ProgramArguments, { stdout: "null", stderr: "null" });
      await eventually("the service runs", () => world.servicePid() === child.pid);
      await succeeds(world, [join(bin, "olliesrv"), "stop"]);
      assert.equal((await child.status).code, 0);
    });
  },
);

testWith(
  programs("git"),
  "installed from a clone, it runs an agent without the clone",
  async () => {
    await using world = await createWorld();
    const [origin, clone] = ["origin", "clone"].map((name) => join(world.root, name));
    Deno.mkdirSync(origin);
    await copyCheckout(origin);
    await mustRun("cp", ["-R", join(CHECKOUT, "deploy"), origin]);
    const commit = "git init && git add . && git -c user.name=t -c user.email=t@t commit -m all";
    await succeeds(world, ["sh", "-c", commit], { cwd: origin });
    await succeeds(world, ["git", "clone", `file://${origin}`, clone]);
    const install = ["task", "install", "--form=packed", "--prefix", "../../it's here"];
    // With the tests' own environment, which knows the way to the registry.
    await mustRun(Deno.execPath(), install, {
      cwd: join(clone, "lib"),
      env: { INIT_CWD: join(clone, "lib") },
    });
    for (const folder of [origin, clone]) Deno.removeSync(folder, { recursive: true });
    const bin = join(world.root, "it's here/bin");
    assert.deepEqual(namesIn(bin), EVERYTHING);
    await assertWorks(world, bin);
  },
);
