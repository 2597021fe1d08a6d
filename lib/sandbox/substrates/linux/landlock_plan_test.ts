import assert from "node:assert/strict";
import { RIGHTS } from "../../linux_kernel/plan/landlock_abi.ts";
import { landlockGrants } from "./landlock_grants.ts";
import { landlockLimitations, landlockVerdicts, planLandlock } from "./landlock_plan.ts";

const workspace = { path: "/w", access: "write", origin: "workspace" };
const plan = (abi, rules, policy = {}, proxyPort = undefined) =>
  planLandlock({ policy, rules, deliveries: [] }, { abi, temp: "/t", proxyPort, list: () => [] });

// Columns: ABI, file rights, scopes, seccomp guards truncation, Unix sockets, `processes`.
const TABLE = [
  [1, 0x01fff, 0, true, false, "unsupported"],
  [2, 0x03fff, 0, true, false, "unsupported"],
  [3, 0x07fff, 0, false, false, "unsupported"],
  [4, 0x07fff, 0, false, false, "unsupported"],
  [5, 0x0ffff, 0, false, false, "unsupported"],
  [6, 0x0ffff, 3, false, false, "enforced"],
  [7, 0x0ffff, 3, false, false, "enforced"],
  [8, 0x0ffff, 3, false, false, "enforced"],
  [9, 0x1ffff, 3, false, true, "enforced"],
  [99, 0x1ffff, 3, false, true, "enforced"],
];

Deno.test("each ABI gets its plan and verdicts", () => {
  for (const [abi, ...expected] of TABLE) {
    const { landlock, seccomp } = plan(abi, [workspace]);
    const verdicts = landlockVerdicts(abi, {}, [workspace]);
    const { fileRights, scopes } = landlock;
    const found = [fileRights, scopes, seccomp.guardTruncation, seccomp.unixSockets];
    assert.deepEqual([...found, verdicts.processes.level], expected, `ABI ${abi}`);
    for (const control of ["read", "write", "network", "sockets"]) {
      assert.equal(verdicts[control].level, "enforced");
    }
    assert.equal(/across directories/.test(landlockLimitations(abi).join()), abi === 1);
  }
});

Deno.test("a hole in a readable tree is left by granting all around it", () => {
  const folders = { "/r": ["a", "b"], "/r/b": ["hole", "c"] };
  const grants = landlockGrants([
    { path: "/r", access: "read", origin: "policy" },
    { path: "/r/b/hole", access: "none", origin: "ollie", restricts: true },
  ], (folder) => folders[folder]);
  assert.deepEqual(grants.map(({ path, rights }) => [path, rights]), [
    ["/r", RIGHTS.list],
    ["/r/a", RIGHTS.read],
    ["/r/b", RIGHTS.list],
    ["/r/b/c", RIGHTS.read],
  ]);
});

Deno.test("a hole in a writable tree is refused or reported, never ignored", () => {
  const hole = (origin) => [workspace, { path: "/w/x", access: "none", origin, restricts: true }];
  assert.throws(() => plan(7, hole("ollie")), /Ollie's own \/w\/x/);
  assert.equal(landlockVerdicts(7, {}, hole("root-only")).read.level, "degraded");
});

Deno.test("an allowlist is never called enforced, and ports are filtered from ABI 4", () => {
  const policy = { network: { allow: ["example.org", "127.0.0.1:81"] }, ports: { reach: [80] } };
  for (const [abi, ports] of [[3, []], [4, [9, 80, 81]]]) {
    const { verdicts, landlock, seccomp } = plan(abi, [workspace], policy, 9);
    assert.deepEqual([verdicts.network.level, seccomp.internet], ["degraded", "tcp"]);
    assert.deepEqual(landlock.ports.map(({ port }) => port), ports);
  }
});
