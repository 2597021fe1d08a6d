import assert from "node:assert/strict";
import { entriesOf } from "../../../host/files/probes.ts";
import { createJail, removeJail } from "./jail.ts";
import { jailVerdicts } from "./launcher.ts";
import { jailCommand, planMounts } from "./mount_plan.ts";

const rules = [
  { path: "/w", access: "write" },
  { path: "/bin", access: "read" },
  { path: "/w/keys", access: "none", restricts: true },
  { path: "/w/absent", access: "none", restricts: true },
  { path: "/w/keys/pub", access: "read" },
  { path: "/w/.git/hooks", access: "read", restricts: true },
];

Deno.test("a jail's tree is the grants over blanks, with guarded paths' folders pinned", () => {
  const layout = { rules, links: ["/home", "/w/link"], pinned: [], stateFolder: "/s" };
  const plan = planMounts(layout, (path) => path === "/w/absent" ? undefined : "folder");
  assert.deepEqual(plan.mounts.map((m) => `${m.source} ${m.target} ${m.writable ? "rw" : "ro"}`), [
    "/s/blank0 / ro",
    "/w /w rw",
    "/bin /bin ro",
    "/s/tmp /s/tmp rw",
    "/s/blank4 /w/keys ro",
    "/w/.git /w/.git rw",
    "/w/keys/pub /w/keys/pub ro",
    "/w/.git/hooks /w/.git/hooks ro",
  ]);
  assert(plan.blanks.every(({ path }) => path.startsWith("/s/blank")));
  assert(plan.blanks.some(({ path }) => path === "/s/blank4/pub"));
  assert.deepEqual(plan.links, [{ path: "/s/blank0/home", original: "/home" }]);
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
