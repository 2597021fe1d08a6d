import assert from "node:assert/strict";
import { combinePolicies, narrowPolicy } from "./combine.ts";

const parent = {
  read: ["~/.npmrc", "~/data"],
  secrets: { A: { hosts: ["a.test", "b.test"] }, B: { hosts: ["b.test"] } },
  git: { push: { origin: ["fix-*"] } },
};

Deno.test("a narrower network keeps only the credentials of the hosts that it names", () => {
  assert.deepEqual(narrowPolicy(parent, { git: { push: { origin: ["main"] } } }), parent);
  assert.deepEqual(narrowPolicy(parent, { network: "off" }), { read: ["~/data"], network: "off" });
  assert.deepEqual(
    narrowPolicy(parent, { network: { allow: ["a.test"] } }),
    { read: ["~/data"], secrets: { A: { hosts: ["a.test"] } } },
  );
});

Deno.test("two policies' remotes and branches join", () => {
  const { git } = combinePolicies(parent, { git: { fetch: ["up"], push: { origin: ["main"] } } });
  assert.deepEqual(git, { fetch: ["up"], push: { origin: ["fix-*", "main"] } });
});
