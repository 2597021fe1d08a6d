import assert from "node:assert/strict";
import { decideLimits } from "./decide.ts";

const BARE = {
  cgroups: [],
  uncountedSwap: false,
  root: false,
  hasPrlimit: true,
  countsOwnTasks: true,
  totalMemory: 1000,
  cores: 2,
};
const cgroups = ["memory", "tasks", "cpu"];
const STATED = { memory: 100, tasks: 10, cpu: 1 };

for (
  const [name, host, stated, expected] of [
    ["cgroups", { cgroups }, STATED, "enforced cgroup, enforced cgroup, enforced cgroup"],
    ["cgroups, by default", { cgroups }, {}, "enforced cgroup, enforced cgroup, enforced -"],
    [
      "no cpu controller",
      { cgroups: ["memory", "tasks"] },
      STATED,
      "enforced cgroup, enforced cgroup, unsupported -",
    ],
    [
      "uncounted swap",
      { cgroups, uncountedSwap: true },
      STATED,
      "degraded cgroup, enforced cgroup, enforced cgroup",
    ],
    [
      "writable cgroups",
      { cgroups, openCgroups: "/sys" },
      STATED,
      "degraded cgroup, degraded cgroup, degraded cgroup",
    ],
    ["rlimits", {}, STATED, "degraded rlimit, enforced rlimit, unsupported -"],
    ["rlimits, by default", {}, undefined, "degraded -, enforced rlimit, unsupported -"],
    [
      "a shared task count",
      { countsOwnTasks: false },
      STATED,
      "degraded rlimit, degraded rlimit, unsupported -",
    ],
    [
      "root with no cgroups",
      { root: true },
      STATED,
      "degraded rlimit, unsupported -, unsupported -",
    ],
    ["no prlimit", { hasPrlimit: false }, STATED, "unsupported -, enforced rlimit, unsupported -"],
  ]
) {
  Deno.test(`limits with ${name}`, () => {
    const limits = Object.values(decideLimits(stated, { ...BARE, ...host }));
    assert.equal(limits.map((l) => `${l.verdict.level} ${l.by ?? "-"}`).join(", "), expected);
  });
}

Deno.test("the defaults grow with the host, and a stated limit replaces them", () => {
  const amounts = (stated, host) =>
    Object.values(decideLimits(stated, { ...BARE, ...host })).map(({ amount }) => amount);
  assert.deepEqual(amounts({}), [900, 4096, 2]);
  assert.deepEqual(amounts({}, { cores: 64 }), [900, 16384, 64]);
  assert.deepEqual(amounts(STATED), [100, 10, 1]);
});
