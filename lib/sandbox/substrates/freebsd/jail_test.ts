import assert from "node:assert/strict";
import { join, relative } from "node:path";
import { isWithin } from "../../../host/files/paths.ts";
import { entriesOf } from "../../../host/files/probes.ts";
import { lstat } from "../../../host/files/stat.ts";
import { createJail, removeJail } from "./jail.ts";
import { jailVerdicts } from "./launcher.ts";
import { jailCommand, mountCommand, planMounts } from "./mount_plan.ts";

const rules = [
  { path: "/w", access: "write" },
  { path: "/bin", access: "read" },
  { path: "/w/keys", access: "none", restricts: true },
  { path: "/w/absent", access: "none", restricts: true },
  { path: "/w/keys/pub", access: "read" },
  { path: "/w/.git/hooks", access: "read", restricts: true },
  { path: "/w/.git/config", access: "read", restricts: true },
];

const KINDS = { "/w/absent": undefined, "/w/.git/config": "file", "/bin/log": "file" };
const kindOf = (path) => path in KINDS ? KINDS[path] : "folder";

Deno.test("a jail's tree is the grants over blanks, with guarded paths' folders pinned", () => {
  const layout = { rules, links: ["/home", "/w/link"], pinned: [], stateFolder: "/s" };
  const plan = planMounts(layout, kindOf);
  assert.deepEqual(plan.mounts.map((m) => `${m.source} ${m.target} ${m.writable ? "rw" : "ro"}`), [
    "/s/blank0 / ro",
    "/w /w rw",
    "/bin /bin ro",
    "/s/tmp /s/tmp rw",
    "/s/blank4 /w/keys ro",
    "/s/blank5 /w/.git ro",
    "/w/.git /w/.git rw",
    "/w/keys/pub /w/keys/pub ro",
    "/s/blank8 /w/.git/hooks ro",
    "/w/.git/hooks /w/.git/hooks ro",
    "/s/copy10 /w/.git/config ro",
  ]);
  assert.deepEqual(plan.copies, [{ path: "/s/copy10", original: "/w/.git/config" }]);
  assert(plan.blanks.every(({ path }) => path.startsWith("/s/blank")));
  assert(plan.blanks.some(({ path }) => path === "/s/blank4/pub"));
  assert.deepEqual(plan.links, [{ path: "/s/blank0/home", original: "/home" }]);
});

Deno.test("no mount covers a view of its own source, and no file is mounted twice", () => {
  for (const more of [[], [{ path: "/", access: "read" }], [{ path: "/bin/x", access: "write" }]]) {
    const layout = { rules: [...more, ...rules], links: [], pinned: [], stateFolder: "/s" };
    const { mounts } = planMounts(layout, kindOf);
    mounts.forEach(({ source, target }, index) => {
      const covered = mounts.slice(0, index).findLast((each) => isWithin(target, each.target));
      if (!covered) return assert.equal(target, "/");
      assert.notEqual(join(covered.source, relative(covered.target, target)), source);
      if (kindOf(target) === "file") assert.notEqual(covered.target, target);
    });
  }
});

Deno.test("a writable file in a read-only folder is refused, since a copy would lose writes", () => {
  const granted = [...rules, { path: "/bin/log", access: "write" }];
  const layout = { rules: granted, links: [], pinned: [], stateFolder: "/s" };
  assert.throws(() => planMounts(layout, kindOf), /\/bin\/log writable .*; grant its folder/);
});

Deno.test("mount_nullfs gets one option for each -o, and paths as they are", () => {
  for (const [writable, mode] of [[true, "rw"], [false, "ro"]]) {
    assert.deepEqual(mountCommand("/r", { source: "/a, b", target: "/a, b", writable }), [
      ...["/sbin/mount_nullfs", "-o", mode, "-o", "nosuid", "-o", "nounixbypass"],
      ...["/a, b", "/r/a, b"],
    ]);
  }
});

Deno.test("a protected file is mounted from a copy, which is stale once the file changes", async () => {
  const root = Deno.realPathSync(Deno.makeTempDirSync());
  try {
    const [work, stateFolder, file] = ["work", "state", "work/run"].map((name) => join(root, name));
    for (const folder of [work, stateFolder]) Deno.mkdirSync(folder);
    Deno.writeTextFileSync(file, "one", { mode: 0o755 });
    Deno.utimeSync(file, 1000, 1000);
    const commands = [];
    const host = { roots: `${root}/roots`, run: (argv) => Promise.resolve(commands.push(argv)) };
    const rules = [{ path: work, access: "write" }, {
      path: file,
      access: "read",
      restricts: true,
    }];
    const jail = await createJail(host, { rules, links: [], pinned: [], stateFolder }, false);
    const copy = commands.find((argv) => argv.at(-1).endsWith(file)).at(-2);
    const facts = (path) => [Deno.readTextFileSync(path), lstat(path).mode, lstat(path).modifiedAt];
    assert(isWithin(copy, stateFolder));
    assert.deepEqual([facts(copy), jail.staleCopy()], [facts(file), undefined]);
    Deno.writeTextFileSync(file, "two");
    assert.equal(jail.staleCopy(), `${file} has changed`);
  } finally {
    Deno.removeSync(root, { recursive: true });
  }
});

Deno.test("a jail has addresses only when asked, and then claims no allowlist", () => {
  const addresses = (on) => jailCommand("j", "/r", on).filter((word) => word.startsWith("ip"));
  assert.deepEqual(addresses(false), ["ip4=disable", "ip6=disable"]);
  assert.deepEqual(addresses(true), ["ip4=inherit", "ip6=inherit"]);
  const lost = (policy, pinned = []) => Object.keys(jailVerdicts({}, { policy, pinned, rules }));
  assert.deepEqual(lost({}, ["/home"]), []);
  assert.deepEqual(lost({ network: { allow: ["example.org"] } }), ["network"]);
  assert.deepEqual(lost({}, ["/w/link"]), ["protect", "hide"]);
});

Deno.test("whichever step fails, every mount is undone in reverse", async () => {
  // Three nullfs mounts, devfs and the jail; the last round fails nowhere.
  for (let failing = 0; failing <= 5; failing++) {
    const stateFolder = Deno.realPathSync(Deno.makeTempDirSync());
    try {
      const mounted = [];
      let [steps, jailed] = [0, false];
      const run = ([program, ...args]) =>
        Promise.try(() => {
          if (args[0] === "-R") jailed = false;
          else if (program === "/sbin/umount") mounted.at(-1) === args[1] && mounted.pop();
          else if (steps++ >= failing) throw new Error("refused");
          else if (args[0] === "-c") jailed = true;
          else mounted.push(args.at(-1));
        });
      const host = { roots: `${stateFolder}/roots`, run };
      const rules = [{ path: "/usr", access: "read" }];
      const made = createJail(host, { rules, links: [], pinned: [], stateFolder }, false);
      if (failing < 5) await assert.rejects(made, /refused/);
      else {
        await made;
        assert.deepEqual([mounted.length, jailed], [4, true]);
        await removeJail(host, stateFolder);
      }
      assert.deepEqual([mounted, jailed, entriesOf(host.roots)], [[], false, []]);
    } finally {
      Deno.removeSync(stateFolder, { recursive: true });
    }
  }
});
