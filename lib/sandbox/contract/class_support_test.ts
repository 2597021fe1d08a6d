import assert from "node:assert/strict";
import * as fc from "fast-check";
import { CONTROLS } from "../../policy/controls.ts";
import { classOf, LABELS, substrateOf } from "../../policy/labels.ts";
import { hostReportSchema } from "../../protocol/reports.ts";
import { mergeSupport, NO_SUPPORT } from "./class_support.ts";

const SWITCHES = Object.keys(NO_SUPPORT).filter((key) => typeof NO_SUPPORT[key] === "boolean");
const BOUNDS = ["none", "eviction", "filesystem"];
const by = (keys, value) => Object.fromEntries(keys.map((key) => [key, value(key)]));

const verdicts = fc.record(
  by(
    CONTROLS,
    () => fc.constantFrom({ level: "enforced" }, { level: "degraded", reason: "r", remedy: "m" }),
  ),
);

const support = (name) =>
  fc.record({
    labels: fc.subarray(LABELS.filter((label) => substrateOf(label) === name)),
    verdicts,
    freezes: fc.boolean(),
    rest: fc.record({
      ...by(SWITCHES, () => fc.boolean()),
      ephemeralDiskEnforcement: fc.constantFrom(...BOUNDS),
    }),
  }).map(({ labels, verdicts, freezes, rest }) => {
    const classes = [...new Set(labels.map(classOf))].sort();
    return structuredClone({
      ...NO_SUPPORT,
      ...rest,
      classes,
      resolved: by(classes, (each) => labels.find((label) => classOf(label) === each)),
      freeze: by(classes, () => freezes),
      controls: by(labels, () => verdicts),
    });
  });

Deno.test("a merge never claims what no working substrate has", () => {
  const pins = fc.record({
    CC1: fc.constantFrom("linux/landlock", "oci/crun"),
    CC2: fc.constant("oci/runsc"),
  }, { requiredKeys: [] });
  const all = fc.tuple(support("linux"), support("oci"), support("none"));
  const property = fc.property(all, pins, (all, pins) => {
    const merged = mergeSupport(all, pins);
    const working = all.slice(0, 2).filter(({ classes }) => classes.length > 0);
    for (const key of SWITCHES) {
      const needsAll = key === "userDrives" || key === "managedFiles";
      const holders = working.filter((each) => each[key]).length;
      assert.equal(merged[key], holders > 0 && (!needsAll || holders === working.length), key);
    }
    for (const each of merged.classes) {
      const label = merged.resolved[each];
      const owner = working.find(({ controls }) => controls[label]);
      assert.deepEqual([classOf(label), label], [each, pins[each] ?? label]);
      assert.equal(merged.freeze[each], owner.freeze[each]);
    }
    for (const [label, verdicts] of Object.entries(merged.controls)) {
      assert(working.some(({ controls }) => controls[label] === verdicts));
    }
    const strengths = working.map((each) => BOUNDS.indexOf(each.ephemeralDiskEnforcement));
    assert.equal(merged.ephemeralDiskEnforcement, BOUNDS[Math.min(...strengths)] ?? "none");
    assert.deepEqual(merged.classes, merged.classes.toSorted());
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
});

Deno.test("a field that an older toolsrv omits reads as unsupported", () => {
  const [fields, controls] = [fc.subarray(Object.keys(NO_SUPPORT)), fc.subarray([...CONTROLS])];
  const property = fc.property(support("linux"), fields, controls, (sent, fields, controls) => {
    const older = JSON.parse(JSON.stringify({ ...sent, host: { os: "linux", arch: "x86_64" } }));
    for (const each of Object.values(older.controls)) controls.forEach((name) => delete each[name]);
    for (const field of fields) delete older[field];
    const read = hostReportSchema.parse(older);
    for (const field of fields) assert.deepEqual(read[field], NO_SUPPORT[field], field);
    for (const each of Object.values(read.controls)) {
      for (const name of controls) assert.equal(each[name].level, "unsupported");
    }
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
});
