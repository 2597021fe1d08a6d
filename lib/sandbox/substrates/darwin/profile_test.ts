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
      ["read-data", `${WORK}/keys/x`, false],
      ["read-data", `${WORK}/keys/public/x`, true],
      ["write-create", `${WORK}/.git/hooks/x`, false],
      ["write-create", `${WORK}/.git/index`, true],
      ...["", "/.git", "/sub", "/sub/link"].map((name) => ["write-unlink", WORK + name, false]),
    ]
  ) assert.equal(allows(profile, `file-${operation}`, path), expected, `${operation} ${path}`);
});

Deno.test("only the listed ports, sockets and services are open", () => {
  const opened = (policy, proxy) =>
    seatbeltProfile(layout, policy, proxy).text.split("\n")
      .filter((line) => /network|mach-/.test(line)).map((line) => /"(.*)"/.exec(line)[1]);
  const USERS = "com.apple.system.opendirectoryd.libinfo";
  assert.deepEqual(opened({ network: "off" }), [USERS]);
  assert.deepEqual(
    opened({ ports: { reach: [5432], publish: [3000] } }, 4000),
    [USERS, ...[4000, 5432, 3000, 3000].map((port) => `localhost:${port}`)],
  );
  assert.deepEqual(
    opened({ network: "open" }),
    [USERS, "*:*", "*:*", "/private/var/run/mDNSResponder", "com.apple.trustd.agent"],
  );
});
