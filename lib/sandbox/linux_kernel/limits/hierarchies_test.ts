import assert from "node:assert/strict";
import { join } from "node:path";
import { lockNewFolder } from "../../../host/files/private_folder.ts";
import { smallText } from "../../../host/files/probes.ts";
import { CgroupFreezer } from "../../substrates/linux/freezer.ts";
import { counter, removeCgroups, write } from "./cgroup.ts";
import { cgroupMounts, findParents, locate } from "./hierarchies.ts";

Deno.test("a process's own cgroup is found under any mount", () => {
  const mounts = cgroupMounts([
    "1 0 0:1 / /sys rw - sysfs sysfs rw",
    "2 1 0:2 /docker/a /c\\040g/cpu rw shared:3 - cgroup cgroup rw,cpu,cpuacct",
    "3 1 0:3 / /v2 rw - cgroup2 cgroup2 rw,nsdelegate",
  ].join("\n"));
  const own = "3:pids:/\n2:cpu,cpuacct:/docker/a/b\n0::/user.slice/a:b.scope\n";
  assert.deepEqual(locate(mounts, own, "cpu"), { version: 1, path: "/c g/cpu/b" });
  assert.deepEqual(locate(mounts, own), { version: 2, path: "/v2/user.slice/a:b.scope" });
  assert.equal(locate(mounts, own, "pids"), undefined);
  assert.equal(locate(mounts, "2:cpu:/docker/ab\n", "cpu"), undefined);
  assert.equal(locate(mounts, "0::/../outside\n"), undefined);
});

const unified = cgroupMounts(smallText("/proc/self/mountinfo")).filter((m) => m.version === 2);
const parent = Deno.build.os === "linux" && findParents(unified).freeze;

// An ordinary user seldom has a writable v2 cgroup, so this is skipped even in a strict run.
const skipped = parent ? "" : " (skipped: no writable v2 cgroup)";
Deno.test(
  `version 2 freezes, thaws, and kills what is frozen${skipped}`,
  { ignore: !parent },
  async () => {
    const name = `ollie-${crypto.getRandomValues(new Uint8Array(5)).toHex()}`;
    const cgroup = { version: 2, path: join(parent.path, name) };
    using _lock = lockNewFolder(cgroup.path, 0o755);
    const child = new Deno.Command("sleep", { args: ["30"] }).spawn();
    const freezer = new CgroupFreezer(() => cgroup);
    try {
      write(cgroup, "cgroup.procs", child.pid);
      await freezer.freeze();
      assert.equal(counter(cgroup, "cgroup.events", "frozen"), 1);
      await freezer.thaw();
      assert.equal(counter(cgroup, "cgroup.events", "frozen"), 0);
      await freezer.freeze();
    } finally {
      assert(await removeCgroups([cgroup]));
      await freezer.close();
    }
    assert.equal((await child.status).signal, "SIGKILL");
  },
);
