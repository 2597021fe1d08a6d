import assert from "node:assert/strict";
import { parsePolicy } from "./parse.ts";

const CLEAN = `hide: [.env]
network:
  allow: [example.com, "*.example.org:8443"]
limits: { memory: 4GiB, disk: 1.5 GB }
`;

Deno.test("a policy reads alike as YAML or JSON, however it is spaced", () => {
  const expected = {
    hide: [".env"],
    network: { allow: ["example.com", "*.example.org:8443"] },
    limits: { memory: 4 * 1024 ** 3, disk: 1.5e9 },
  };
  const forms = [
    CLEAN,
    CLEAN.replaceAll("\n", "\r\n"),
    CLEAN.replaceAll("\n", "\r"),
    CLEAN.replaceAll("\n", "  \n\n").replaceAll(": ", "  :   "),
    `---\n${CLEAN}read:\n  # - none\u00a0yet\n`,
    JSON.stringify(expected, null, "\t"),
  ];
  for (const form of forms) assert.deepEqual(parsePolicy(form, "p.yaml"), expected, form);
  assert.deepEqual(parsePolicy("# nothing\n", "p.yaml"), {});
});

Deno.test("an error names the file, the line, the key and the fix", () => {
  const faults = [
    ["read: []\nhid: [x]", /^p.yaml:2: hid: unknown key; the keys here are .*hide/],
    ["limits:\n  cpu: 1\n  mem: 1GiB", /^p.yaml:3: limits.mem: unknown key/],
    [
      "network:\n  allow:\n    - a.org\n    - https://b.org",
      /^p.yaml:4: network.allow.1: .*scheme/,
    ],
    ["network: { allow: [a.org], deny: [b.org] }", /^p.yaml:1: network.deny: unknown key/],
    ["network: { allow: [*.a.org] }", /^p.yaml:1: quote a name/],
    ["network: on", /^p.yaml:1: network: expected off, open/],
    ["hide: .env", /^p.yaml:1: hide: expected a list/],
    ["hide: ~", /^p.yaml:1: hide: expected a list/],
    ["hide: [~]", /quote a lone ~/],
    ['hide: ["*.pem"]', /patterns are not expanded/],
    ["hide: [$HOME/.aws]", /variables are not expanded/],
    ["hide: [“.env”]", /curly quotes/],
    ["hide:\u00a0[.env]", /^p.yaml:1: U\+00A0/],
    ["hide: [a]\nhide: [b]", /^p.yaml:2: .*unique/],
    ["hide: [a]\n---\nhide: [b]", /one document/],
    ["limits: { memory: 512 }", /bare number counts bytes/],
    ["env: { pass: [OLLIE_OPENAI_KEY] }", /own keys/],
    ["env: { set: { A: 1 } }", /env.set.A: .*quote a number/],
    ["\n", /is empty/],
    ["record:", /record: expected true or false/],
    ["```yaml\nhide: [a]\n```", /``` is not YAML/],
    ["- read", /expected key: value/],
    [`read: ${"[".repeat(40)}${"]".repeat(40)}`, /limit of 32 levels/],
  ];
  for (const [text, message] of faults) {
    assert.throws(() => parsePolicy(text, "p.yaml"), { message });
  }
});
