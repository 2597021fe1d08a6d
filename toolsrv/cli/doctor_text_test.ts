import assert from "node:assert/strict";
import { CONTROLS, ENFORCED, unsupported } from "../../lib/policy/controls.ts";
import { NO_SUPPORT } from "../../lib/sandbox/contract/class_support.ts";
import { describeTarget } from "./doctor_text.ts";

const host = { os: "linux", arch: "x86_64" };

Deno.test("doctor leads with the tier in use, and gives a shared remedy once", () => {
  const strong = Object.fromEntries(CONTROLS.map((control) => [control, ENFORCED]));
  const weak = { ...strong, hide: unsupported("a", "upgrade"), disk: unsupported("b", "upgrade") };
  const text = describeTarget({
    ...NO_SUPPORT,
    host,
    classes: ["CC1"],
    resolved: { CC1: "strong" },
    controls: { weak, strong },
    networkPolicyAcknowledged: true,
  });
  assert.match(text, /^strong, in use$.*^weak, .*a \[1\]$.*b \[1\]$/ms);
  assert.equal(text.match(/upgrade/g).length, 1);
  assert.match(text, /network policy +not proven; acknowledged/);
  assert.match(describeTarget({ ...NO_SUPPORT, host }), /no tool will run$/);
});
