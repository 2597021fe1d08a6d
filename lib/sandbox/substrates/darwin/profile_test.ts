import assert from "node:assert/strict";
import { isWithin } from "../../../host/files/paths.ts";
import { sandboxExec, seatbeltProfile } from "./profile.ts";

const WORK = '/Users/a/w") (allow default) ;\n';
const layout = {
  rules: [
    { path: "/usr", access: "read" },
    { path: WORK, access: "write" },
    { path: `${WORK}/keys`, access: "none", restricts: true },
    { path: `${WORK}/.git/hooks`, access: "read", restricts: true },
    { path: `${WORK}/keys/public`, access: "read" },
  ],
  links: ["/etc"],
  pinned: [`${WORK}/sub/link`],
  stateFolder: "/state",
};

/** The last rule that matches decides. */
function allows({ text, parameters }, operation, path) {
  const rules = [...text.matchAll(/^\((allow|deny) ([^(]+) \((\w+) \(param "(\w+)"/gm)];
  return rules.findLast(([, , operations, filter, name]) =>
    operations.split(" ").some((each) => operation.startsWith(each.replace("*", ""))) &&
    (filter === "subpath" ? isWithin(path, parameters[name]) : path === parameters[name])
  )?.[1] === "allow";
}

Deno.test("paths reach Seatbelt only as parameters", () => {
  const profile = seatbeltProfile(layout, {});
  assert(profile.text.startsWith("(version 1)\n(deny default)\n"));
  assert.doesNotMatch(profile.text, /Users|allow default|state/);
  assert(sandboxExec(profile).includes(`P1=${WORK}`));
});

Deno.test("deeper rules win, and what leads to a guarded path keeps its name", () => {
  const profile = seatbeltProfile(layout, {});
  for (
    const [operation, path, expected] of [
      ["read-data", "/usr/bin/cc", true],
      ["write-data", "/usr/bin/cc", false],
      ["read-metadata", "/Users/a", true],
      ["read-data", "/Users/a", false],
      ["write-data", "/state/tmp/x", true],
      ["read-data", "/state/x", false],
      ["write-unlink", `${WORK}/src`, true],
      ["write-unlink", "/state/tmp", false],
      ["link", `${WORK}/src`, true],
      ["link", "/usr/bin/cc", false],
      ["link", `${WORK}/keys/x`, false],
      ["link", `${WORK}/.git/hooks/x`, false],
      ["read-data", `${WORK}/keys/x`, false],
      ["read-data", `${WORK}/keys/public/x`, true],
      ["write-create", `${WORK}/.git/hooks/x`, false],
      ["write-create", `${WORK}/.git/index`, true],
      ...["", "/.git", "/sub", "/sub/link"].map((name) => ["write-unlink", WORK + name, false]),
    ]
  ) assert.equal(allows(profile, `file-${operation}`, path), expected, `${operation} ${path}`);
});

Deno.test("only what can be read can be run", () => {
  const profile = seatbeltProfile(layout, {});
  const paths = ["/usr/bin/cc", `${WORK}/a.out`, `${WORK}/keys/x`, "/Users/a/x"];
  assert.deepEqual(
    paths.map((path) => allows(profile, "process-exec", path)),
    [true, true, false, false],
  );
  assert.doesNotMatch(profile.text, /allow[^(]*process-exec[^(]*\)/);
});

/** The filters of the rules that allow `operation`, each as its kind and its value. */
function filtersOf(operation, policy, proxy) {
  return seatbeltProfile(layout, policy, proxy).text.split("\n")
    .filter((line) => /^\(allow ([^()]+)/.exec(line)?.[1].includes(operation))
    .flatMap((line) => Array.from(line.matchAll(/\(([\w -]+) "([^"]*)"\)/g), (m) => m.slice(1)));
}

Deno.test("only the listed ports, sockets and services are open", () => {
  const USERS = "com.apple.system.opendirectoryd.libinfo";
  const PORTS = { ports: { reach: [5432], publish: [3000] } };
  const CONFIG = "com.apple.SystemConfiguration";
  for (
    const [policy, proxy, outbound, bind, services] of [
      [{ network: "off" }, undefined, [], [], [USERS]],
      [PORTS, 4000, [4000, 5432, 3000].map((port) => `localhost:${port}`), ["*:3000"], [USERS]],
      [{ network: "open" }, undefined, ["*:*", "/private/var/run/mDNSResponder"], ["*:*"], [
        USERS,
        "com.apple.trustd.agent",
        `${CONFIG}.configd`,
        `${CONFIG}.DNSConfiguration`,
      ]],
    ]
  ) {
    const opened = ["network-outbound", "network-bind", "mach-lookup"]
      .map((operation) => filtersOf(operation, policy, proxy).map(([, value]) => value));
    assert.deepEqual(opened, [outbound, bind, services]);
  }
});

Deno.test("no sysctl gives another process's arguments, and routes need an open network", () => {
  const reads = (network, name) =>
    filtersOf("sysctl-read", { network })
      .some(([kind, value]) => kind === "sysctl-name" ? name === value : name.startsWith(value));
  for (
    const [name, ...expected] of [
      ["hw.ncpu", true, true],
      ["kern.proc.pid.1", true, true],
      ["net.routetable.0.0.3.0", true, true],
      ["net.routetable.0.0.1.0", false, true],
      ["kern.proc.all", false, false],
      ["kern.procargs.1", false, false],
      ["kern.procargs2.1", false, false],
    ]
  ) assert.deepEqual([reads("off", name), reads("open", name)], expected, name);
});

Deno.test("no policy opens shared memory or the fcntl commands that change a file", () => {
  for (const network of ["off", "open"]) {
    const { text } = seatbeltProfile(layout, { network });
    assert(text.includes("\n(deny system-fcntl (fcntl-command 80 110))\n"));
    assert.doesNotMatch(text, /allow[^(]*(fcntl|shm|file-clone)/);
  }
});
