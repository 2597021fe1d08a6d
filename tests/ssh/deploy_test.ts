import assert from "node:assert/strict";
import { join } from "node:path";
import { findProgram, programs, testWith } from "../support/need.ts";
import { needsSshd } from "../support/sshd.ts";
import { eventually } from "../support/world.ts";
import { binFolder, emptyHost } from "./deployment.ts";

function assertRan({ code, stdout, stderr }, sent) {
  assert.deepEqual([code, stdout], [0, "ran\n"], stderr);
  if (sent !== undefined) {
    assert.equal(/sending toolsrv to box: 100%[^]*sent toolsrv to box/.test(stderr), sent, stderr);
  }
}

testWith(needsSshd(), "olliesrv alone sends itself, and a second use sends nothing", async () => {
  await using host = await emptyHost();
  const { world, remote } = host;
  const alone = join(world.root, "olliesrv");
  Deno.linkSync(world.command("olliesrv")[0], alone);
  const run = () =>
    world.runCommand([
      alone,
      "toolsrv",
      "run",
      "--host",
      "box",
      "--cwd",
      remote.workspace,
      "--",
      "echo",
      "ran",
    ], { env: { OLLIE_SSH: remote.env.OLLIE_SSH } });
  assertRan(await run(), true);
  const digest = await crypto.subtle.digest("SHA-256", Deno.readFileSync(alone));
  assert.deepEqual(host.kept(), [`sha256-${new Uint8Array(digest).toHex()}`]);
  const [logins, pid] = [remote.logins(), remote.servicePid()];
  assertRan(await run(), false);
  assert.deepEqual([remote.logins(), remote.servicePid()], [logins + 1, pid]);
});

testWith(
  needsSshd(),
  "two first uses at once share one file and one toolsrv; stale files go",
  async () => {
    await using host = await emptyHost({}, { padding: 2 << 20 });
    for (const name of ["draft-old", "sha256-old"]) {
      Deno.utimeSync(
        host.world.write(join(host.programs, name), ""),
        0,
        0,
      );
    }
    host.world.write(join(host.programs, "draft-live"), "");
    for (const result of await Promise.all([host.run(), host.run()])) assertRan(result);
    assert.match(host.kept().join(" "), /^draft-live sha256-[0-9a-f]{64}$/);
    const [{ name }] = Deno.readDirSync(host.remote.bridged);
    assert.equal(
      host.world.read(join(host.remote.bridged, name, "log")).match(/socket\n/g).length,
      1,
    );
  },
);

testWith(
  needsSshd(),
  "an upload cut short or damaged leaves nothing, and the next works",
  async () => {
    const gzip = findProgram("gzip");
    await using host = await emptyHost((world) => ({
      env: {
        PATH: binFolder(world, [], {
          gzip: `case $(cat ~/fault) in
          cut) head -c 100000; echo $$ >~/stalled; sleep 0.5; exec cat;;
          damage) ${gzip} "$@" | tr A B;;
          *) exec ${gzip} "$@";; esac`,
        }) + ":/usr/bin:/bin",
      },
    }), { padding: 8 << 20 });
    const { world, remote } = host;
    const pidFile = join(world.root, "ssh.pid");
    const ssh = world.write(
      "ssh",
      `#!/bin/sh\necho $$ >${pidFile}\nexec ${remote.env.OLLIE_SSH} "$@"\n`,
      0o755,
    );
    world.write(join(remote.home, "fault"), "cut");
    const cut = host.run(undefined, { env: { OLLIE_SSH: ssh } });
    await eventually("part has arrived", () => world.read(join(remote.home, "stalled")));
    Deno.kill(Number(world.read(pidFile)), "SIGKILL");
    assert.match((await cut).stderr, /cannot reach box/);
    await eventually("the draft is gone", () => host.kept().length === 0);
    world.write(join(remote.home, "fault"), "damage");
    assert.match((await host.run()).stderr, /arrived damaged/);
    assert.deepEqual(host.kept(), []);
    world.write(join(remote.home, "fault"), "");
    assertRan(await host.run(), true);
  },
);

testWith(
  [needsSshd(), programs("busybox")],
  "a PATH with no bash, tar, gzip or SHA-256 will do",
  async () => {
    await using host = await emptyHost((world) => {
      const PATH = binFolder(world, ["cksum"]);
      for (const name of ["uname", "mkdir", "cat", "chmod", "mv", "rm"]) {
        Deno.symlinkSync(findProgram("busybox"), join(PATH, name));
      }
      return { env: { PATH } };
    }, { padding: 1 << 20 });
    assertRan(await host.run(), true);
    assert.equal(host.world.read(join(host.programs, host.kept()[0])), host.script);
  },
);

for (const shell of ["fish", "tcsh"]) {
  testWith(
    [needsSshd(), programs(shell)],
    `a chatty ${shell} login, in a long home with quotes`,
    async () => {
      const rc = `echo welcome; echo 'ollie-x|failed|no'; printf 'no line end'; touch ~/rc-ran\n`;
      await using host = await emptyHost({
        homeName: `it's a "home" $x; ${"long".repeat(20)}`,
        config: [`ForceCommand ${findProgram(shell)} -c "$SSH_ORIGINAL_COMMAND"`],
      });
      const { world, remote } = host;
      // With no folder of its own, fish would start to index the manual in the background.
      Deno.mkdirSync(join(remote.home, ".local/share/fish/generated_completions"), {
        recursive: true,
      });
      for (const file of [".tcshrc", ".config/fish/config.fish"]) {
        world.write(join(remote.home, file), rc);
      }
      assertRan(await host.run(), true);
      assert.equal(world.read(join(remote.home, "rc-ran")), "");
    },
  );
}

testWith(needsSshd(), "a compatible toolsrv that is there is used, and no other", async () => {
  await using host = await emptyHost({ env: { PATH: "work:/usr/bin:/bin" } });
  const { world, remote } = host;
  world.write(join(remote.workspace, "toolsrv"), "#!/bin/sh\n: >~/planted-ran\n", 0o755);
  world.write(join(remote.home, "bin/toolsrv"), "#!/bin/sh\necho another program\n", 0o755);
  world.write(join(remote.home, "toolsrv"), host.script, 0o755);
  assertRan(await host.run(), false);
  assert.equal(world.read(join(remote.home, "planted-ran")), undefined);
  world.write(join(remote.home, "it's here/$(x)"), host.script, 0o755);
  assertRan(await host.run(undefined, { flags: ["--toolsrv", `~/"it's here"/$(x)`] }), false);
  assert.deepEqual([host.kept(), remote.logins()], [[], 2]);
});
