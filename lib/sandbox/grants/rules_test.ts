import assert from "node:assert/strict";
import { accessTo, mergeRules } from "./rules.ts";

const parse = (text) =>
  text.split(", ").filter(Boolean).map((rule) => {
    const [access, path, origin] = rule.split(" ");
    return { access, path, origin };
  });

// Each case has grants, limits, and the access that results.
const CASES = [
  ["write /w workspace, read /w/a policy", "", { "/w/a": "write", "/wide": "none" }],
  ["write /w workspace", "read /w/a policy, none /w/a/b policy", {
    "/w/a": "read",
    "/w/a/b": "none",
  }],
  ["write /w workspace", "none /w/a policy, read /w/a/b git", { "/w/a/b": "none" }],
  ["write /w workspace", "read /w/a policy, none /w/a policy", { "/w/a": "none" }],
  ["write /w workspace", "none /w/a policy, read /w/a policy", { "/w/a": "none" }],
  ["write /w workspace", "read /w policy", { "/w/a": "read" }],
  ["write /w workspace", "read /else policy", { "/else": "none" }],
  ["write /w workspace, write /w/a/b policy", "read /w/a policy", {
    "/w/a": "read",
    "/w/a/b": "write",
  }],
  ["write /w workspace, write /w/.git/hooks policy", "read /w/.git/hooks git", {
    "/w/.git/hooks": "write",
  }],
  ["read /h/.cargo/bin toolchain", "none /h/.cargo policy", { "/h/.cargo/bin": "none" }],
  ["read /usr system, read /usr/h/bin toolchain", "none /usr/h home", {
    "/usr/h": "none",
    "/usr/h/bin": "read",
  }],
  ["write /h workspace, write /h/data/home sandbox", "none /h/data ollie", {
    "/h/data": "none",
    "/h/data/home": "write",
  }],
  ["read /h/data/bin toolchain", "none /h/data ollie", { "/h/data/bin": "none" }],
  ["write /w workspace, write /w/a/x git", "read /w/a policy", { "/w/a/x": "read" }],
  ["write /w workspace, read /w/a/b policy", "none /w/a policy", {
    "/w/a": "none",
    "/w/a/b": "read",
  }],
];

Deno.test("limits beat defaults, and yield only to the operator's deeper grants", () => {
  for (const [grants, limits, expected] of CASES) {
    const rules = mergeRules(parse(grants), parse(limits));
    for (const [path, access] of Object.entries(expected)) {
      assert.equal(accessTo(rules, path), access, `${path} with ${grants}; ${limits}`);
    }
  }
});

Deno.test("not even the operator can grant Ollie's own files", () => {
  const merge = () => mergeRules(parse("read /data/x policy"), parse("none /data ollie"));
  assert.throws(merge, /Ollie's own files/);
});
