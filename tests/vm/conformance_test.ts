/** The conformance suite as an ordinary user, on the kernels and the systemd that users have. */
import assert from "node:assert/strict";
import { reportCases } from "../conformance/suite.ts";
import { testWith } from "../support/need.ts";
import { VM_NEEDS } from "./images.ts";
import { boot } from "./machine.ts";

/** The cases that depend most on the kernel and on cgroups. */
const CHOSEN =
  "^(claims|sockets: a Unix|processes: outside|lifecycle: freeze|limits: (memory|a shell|cpu)|trapped: (no form|a racing thread reaches))";

const RUNS = {
  "6.1": [{ label: "linux/broker" }, { label: "linux/namespaces", only: CHOSEN }],
  "6.12": [{ label: "linux/broker", only: CHOSEN }, { label: "linux/namespaces", only: CHOSEN }],
};

for (const [kernel, targets] of Object.entries(RUNS)) {
  testWith(VM_NEEDS, `conformance on Linux ${kernel}`, async (t) => {
    await using machine = await boot(kernel);
    await machine.root("sysctl kernel.yama.ptrace_scope=1");
    for (const [index, target] of targets.entries()) {
      const only = Deno.env.get("OLLIE_TEST_CASES") ?? target.only;
      const settings = JSON.stringify({ ...target, only, probe: "/opt/bin/probe", slowness: 10 });
      const output = await machine.ok(`mkdir -p ${index}/{home,config,data,work}; cd ${index}
        export HOME=$PWD/home OLLIE_CFG_PATH=$PWD/config OLLIE_DATA_PATH=$PWD/data OLLIE_CACHE_PATH=/home/user/cache
        export DENO_DIR=/opt/deno-dir OPENAI_API_KEY=sk-$RANDOM$RANDOM PATH=/usr/bin; cd work
        /opt/bin/deno run -A --quiet /opt/checkout/tests/conformance/runner.ts '${settings}' | tee ../results`);
      await t.step(
        target.label,
        async (t) => void assert((await reportCases(t, output)).length > 0),
      );
    }
  });
}
