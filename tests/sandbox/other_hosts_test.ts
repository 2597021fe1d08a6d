import assert from "node:assert/strict";
import { refusalFor } from "../../lib/cli/program.ts";
import { programs, testWith } from "../support/need.ts";
import { processesWith, uniqueSleep } from "../support/processes.ts";
import { createWorld } from "../support/world.ts";

Deno.test("none runs only by name, says so at each start, and takes no stated control", async () => {
  await using world = await createWorld({ form: "packed" });
  const secret = world.write(`${world.home}/secret`, "secret");
  const run = (...args) => world.toolsrv(["run", ...args]);
  assert.equal((await run("--class", "CC0", "cat", secret)).stdout, "");
  const mark = uniqueSleep();
  const script = `(setsid sleep ${mark} &); cat ${secret}`;
  const { stdout, stderr } = await run("--substrate", "none", "sh", "-c", script);
  assert.deepEqual([stdout, processesWith(mark)], ["secret", []]);
  assert.match(stderr, /no control is enforced\n.*there is no sandbox/);
  for (const line of ["hide: [x]", "network: off", "class: CC1", "limits: { tasks: 9 }"]) {
    const policy = world.write("policy.yaml", line);
    assert.equal((await run("--substrate", "none", "--policy", policy, "true")).code, 125, line);
  }
  assert(!(await world.toolsrv(["doctor", "--json"])).stdout.includes("CC0"));
});

// WSL2's marks and mounts, in a mount namespace of the test's own.
const AS_WSL =
  `mount -t tmpfs none /proc/sys/fs/binfmt_misc; : > /proc/sys/fs/binfmt_misc/WSLInterop
  mkdir -p mnt/c mnt/distro; mount -t tmpfs drvfs mnt/c; mount --rbind / mnt/distro
  mkdir -p mnt/c/Windows mnt/c/project; echo windows > mnt/c/Windows/cmd.exe; echo linux > mnt/file
  PATH=$PWD/mnt/c/Windows:$PATH exec "$@"`;

testWith(
  programs("unshare", "mount"),
  "WSL2 keeps Windows and the root's aliases out",
  async () => {
    await using world = await createWorld({ form: "packed" });
    const enter = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", AS_WSL, "sh"];
    const toolsrv = (...args) =>
      world.runCommand([...enter, ...world.command("toolsrv"), ...args], { cwd: world.root });
    const mnt = `${world.root}/mnt`;
    assert(JSON.parse((await toolsrv("doctor", "--json")).stdout).host.wsl);
    const windows = `cat ${mnt}/c/Windows/cmd.exe; echo "$PATH" | grep Windows; echo ran`;
    assert.equal((await toolsrv("run", "--cwd", "work", "sh", "-c", windows)).stdout, "ran\n");

    const reads = ["--cwd", "work", "--policy", world.write("reads.yaml", `read: [${mnt}]`)];
    const aliased = `${mnt}/distro${world.write(`${world.home}/secret`, "secret")}`;
    assert.equal((await toolsrv("run", ...reads, "cat", `${mnt}/file`, aliased)).stdout, "linux\n");

    const hides = ["--policy", world.write("hides.yaml", "hide: [.env]")];
    const refused = await toolsrv("run", "--cwd", "mnt/c/project", ...hides, "echo", "ran");
    assert.deepEqual([refused.code, refused.stdout], [125, ""]);
    assert.match(refused.stderr, /hide is degraded.*Windows drive/);
  },
);

Deno.test("native Windows is told to use WSL2", () => {
  assert.match(refusalFor("windows").message, /WSL2/);
  assert.equal(refusalFor(Deno.build.os), undefined);
});
