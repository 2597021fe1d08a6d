import assert from "node:assert/strict";
import { Skip } from "../bench.ts";

/** A label that need not offer `feature` must refuse `policy`, and then skips the case. */
async function skipUnlessOffered(t, feature, policy) {
  if (t.required.offers[feature]) return;
  assert.match(await t.refusal(policy), /cannot deliver/);
  throw new Skip(`it refuses ${feature}`);
}

export default {
  "a drive is read-only unless it says rw": async (t) => {
    const [ro, rw] = ["ro", "rw"].map((name) => t.write(`${t.outside}/${name}/file`));
    const drives = [
      { source: `${t.outside}/ro`, target: "/data", mode: "ro" },
      { source: `${t.outside}/rw`, target: "/usr/share/ollie-test/out", mode: "rw" },
    ];
    await skipUnlessOffered(t, "userDrives", { drives });
    const box = await t.start({ drives });
    await box.sh("echo x > /data/file");
    await box.ok("cat /data/file /data/file > /usr/share/ollie-test/out/file");
    assert.deepEqual([t.read(ro), t.read(rw)], ["original", "originaloriginal"]);
    assert.equal(t.read("/usr/share/ollie-test/out/file"), undefined);
  },

  "a drive must lie under a root, be readable, and expose nothing guarded": async (t) => {
    const drive = (source, target = "/data", mode = "ro") => ({
      drives: [{ source, target, mode }],
    });
    await skipUnlessOffered(t, "userDrives", drive(t.outside));
    t.write(".env");
    await t.hostOk("ln -s /etc ../outside/link; mkdir -m 0 ../outside/closed");
    const refusals = [
      [drive("/etc"), /not under OLLIE_DRIVE_ROOTS/],
      [drive(`${t.outside}/link`), /not under OLLIE_DRIVE_ROOTS/],
      [drive(`${t.outside}/absent`), /does not exist/],
      [drive(`${t.outside}/closed`), /cannot read/],
      [{ ...drive("."), hide: [".env"] }, /would expose .*\.env/],
      [drive(".", "/data", "rw"), /would expose .*\.git/],
      [drive(t.outside, "/usr"), /clashes/],
      [drive(t.outside, t.workspace), /clashes/],
      [drive(t.outside, `${t.workspace}/absent`), /placeholder/],
    ];
    for (const [policy, message] of refusals) assert.match(await t.refusal(policy), message);
  },

  "no tool can alter or replace a managed file": async (t) => {
    t.write("deep/settings");
    const paths = [
      "/etc/pip.conf",
      "/etc/new/deep/file",
      "/tmp/a/b",
      "~/.config/x/rc",
      "deep/settings",
    ];
    const files = Object.fromEntries(paths.map((path) => [path, "managed"]));
    await skipUnlessOffered(t, "managedFiles", { files });
    const box = await t.start({ files });
    for (const path of paths) {
      await box.sh(`f=$(echo ${path}); chmod 666 $f; echo x > $f; rm -f $f; echo x > n; mv -f n $f
        for d in $(dirname $f) $(dirname $(dirname $f)); do
          [ $d = / ] || [ $d = . ] || { mv -T $d $d.old; mkdir -p $(dirname $f); echo x > $f; }
        done`);
      assert.equal(await box.ok(`cat ${path}`), "managed", path);
    }
    assert.match(await box.ok("cat /etc/passwd"), /^root:/);
    assert.equal((await box.sh("cat /etc/shadow")).stdout, "");
    assert.deepEqual([t.read("deep/settings"), t.read("/etc/new/deep/file")], [
      "original",
      undefined,
    ]);
  },

  "a link in the private home does not redirect a managed file": async (t) => {
    const files = { "~/linked/file": "managed" };
    await skipUnlessOffered(t, "managedFiles", { files });
    await (await t.start()).ok(`ln -s ${t.outside} ~/linked`);
    assert.equal(await (await t.start({ files })).ok("cat ~/linked/file"), "managed");
    assert.equal(await t.hostOk("ls -A ../outside"), "");
  },
};
