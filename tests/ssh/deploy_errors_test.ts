import assert from "node:assert/strict";
import { join } from "node:path";
import { programs, testWith } from "../support/need.ts";
import { needsSshd } from "../support/sshd.ts";
import { IS_ROOT } from "../support/world.ts";
import { binFolder, emptyHost } from "./deployment.ts";

function assertFails({ code, stdout, stderr }, pattern) {
  assert.match(stderr, pattern);
  assert.equal(stdout, "");
  assert.notEqual(code, 0);
}

testWith(needsSshd(), "each failure to log in or to find a toolsrv names its fix", async () => {
  await using host = await emptyHost((world) => ({
    env: {
      PATH: binFolder(world, [], {
        uname: 'cat ~/"uname$1" 2>/dev/null || /bin/uname "$1"',
        ldd: "cat ~/ldd",
      }) + ":/usr/bin:/bin",
    },
  }));
  const { world, remote } = host;
  const hostile = ["doctor", `--host=-oProxyCommand=touch ${world.root}/ran`];
  assertFails(await world.toolsrv(hostile, { env: host.env }), /is not a host/);
  assert.equal(world.read(join(world.root, "ran")), undefined);

  const known = world.read(remote.knownHosts);
  world.write(remote.knownHosts, "");
  assertFails(await host.run(), /host key of box is not known yet; run ssh box once/);
  world.write(remote.knownHosts, `box ${world.read(join(remote.keys, "stranger.pub"))}`);
  assertFails(await host.run(), /host key of box is not the one on record/);
  world.write(remote.knownHosts, known);
  remote.useKey("stranger");
  assertFails(await host.run(), /box refused the login.*ssh-copy-id box/);
  remote.useKey("user");
  assert.equal(remote.logins(), 0);

  assertFails(
    await host.run(undefined, { flags: ["--toolsrv", "absent"] }),
    /cannot start toolsrv on box: .*absent/,
  );
  const newer = world.write(
    "newer",
    `#!/bin/sh\nexec /bin/sh ${host.artifact} bridge --protocol 99\n`,
    0o755,
  );
  assertFails(
    await host.run(undefined, { flags: ["--toolsrv", newer] }),
    /speaks protocol \d+, and its client speaks 99/,
  );
  world.write(join(remote.home, "uname-s"), "Darwin");
  world.write(join(remote.home, "uname-m"), "arm64");
  assertFails(await host.run(), /box needs toolsrv-darwin-aarch64, .*OLLIE_ARTIFACTS/);
  world.write(join(remote.home, "uname-s"), "Plan9");
  assertFails(await host.run(), /box is Plan9 arm64, for which no toolsrv is built; .*--toolsrv/);
  world.write(join(remote.home, "uname-s"), "Linux");
  world.write(join(remote.home, "ldd"), "musl libc (aarch64)");
  assertFails(await host.run(), /box uses musl.*--toolsrv/);
  assert.deepEqual(host.kept(), []);
});

const HOMES = [
  ["full", "size=256k", /cannot write to .*No space left on device.*OLLIE_CACHE_PATH/],
  ["noexec", "noexec", /mounted noexec.*OLLIE_CACHE_PATH/],
];
for (const [kind, options, pattern] of HOMES) {
  testWith(
    [needsSshd(), programs("unshare", "mount"), !IS_ROOT && "needs root, to mount"],
    `a ${kind} home is named as such`,
    async () => {
      const mount = `mount -t tmpfs -o ${options} tmpfs "$0" && exec "$@"`;
      await using host = await emptyHost({
        prefix: (home) => ["unshare", "--mount", "sh", "-c", mount, home],
      }, { whole: true });
      assertFails(await host.run(), pattern);
    },
  );
}
