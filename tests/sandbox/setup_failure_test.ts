import assert from "node:assert/strict";
import { syscallNumber } from "../../lib/sandbox/linux_kernel/plan/syscall_numbers.ts";
import { buildProbe } from "../conformance/suite.ts";
import { programs, testWith } from "../support/need.ts";
import { CHECKOUT } from "../support/shared.ts";
import { createWorld, USERS } from "../support/world.ts";

const ANY = -1;
const [PRCTL, SIGNALFD] = Deno.build.arch === "x86_64" ? [157, 289] : [167, 74];

const SHARED_STEPS = {
  "a Landlock rule": [445, ANY],
  "applying Landlock": [446, ANY],
  "dropping capabilities": [syscallNumber("capset"), ANY],
  no_new_privs: [PRCTL, 38],
  seccomp: [PRCTL, 22],
  "the guest's watch on children": [SIGNALFD, ANY],
};
// Not on the broker, which has to read the memory of every process in the sandbox.
const UNDUMPABLE = { "the guest's becoming non-dumpable": [PRCTL, 4] };
const MOUNT_STEPS = Object.fromEntries(
  ["unshare", "mount", "open_tree", "mount_setattr", "move_mount", "pivot_root", "umount2"]
    .map((call) => [call, [syscallNumber(call), ANY]]),
);
const STEPS = {
  "linux/landlock": { ...SHARED_STEPS, ...UNDUMPABLE },
  "linux/broker": {
    ...SHARED_STEPS,
    "the listener": [syscallNumber("seccomp"), ANY],
    "closing the link": [syscallNumber("fchmod"), 1],
  },
  "linux/namespaces": { ...SHARED_STEPS, ...UNDUMPABLE, ...MOUNT_STEPS },
};

for (const user of USERS) {
  testWith(
    programs("cc"),
    `when a set-up step fails nothing runs or is left, as ${user}`,
    async () => {
      await using world = await createWorld({ form: "packed", user });
      const probe = await buildProbe();
      const run = (label, [call, argument]) =>
        world.runCommand([
          ...[probe, "deny", String(call), String(argument), ...world.command("toolsrv")],
          ...["run", "--substrate", label, "--", "echo", "ran"],
        ]);
      for (const [label, steps] of Object.entries(STEPS)) {
        assert.equal((await run(label, [9999, ANY])).stdout, "ran\n");
        for (const [step, failing] of Object.entries(steps)) {
          const { code, stdout, stderr } = await run(label, failing);
          assert.deepEqual([code, stdout], [125, ""], `${label} without ${step}: ${stderr}`);
          assert.deepEqual([...Deno.readDirSync(`${world.data}/sandboxes`)], []);
        }
      }
    },
  );
}

testWith(
  programs("cc"),
  "where /proc cannot be mounted, a broker serves, but no pin falls back",
  async () => {
    await using world = await createWorld({ form: "packed" });
    const words = [await buildProbe(), "deny", String(syscallNumber("mount")), String(ANY)];
    const run = (env) =>
      world.runCommand([...words, ...world.command("toolsrv"), "run", "pwd"], { env });
    const { code, stderr } = await run();
    assert.equal(code, 0);
    assert.match(stderr, /linux\/broker.*seccomp filter forbids them/s);
    const pinned = await run({ OLLIE_CONFINEMENT_MAP: "CC1=linux/namespaces" });
    assert.deepEqual([pinned.code, pinned.stdout], [125, ""]);
    assert.match((await run({ OLLIE_CONFINEMENT_MAP: "CC1" })).stderr, /OLLIE_CONFINEMENT_MAP/);
    const noGuest = [words[0], "deny", String(SIGNALFD), String(ANY), ...world.command("toolsrv")];
    const doctor = await world.runCommand([...noGuest, "doctor"]);
    assert.deepEqual([doctor.code, doctor.stdout.includes("enforced")], [1, false]);
    const shipped = Deno.readTextFileSync(`${CHECKOUT}/deploy/apparmor/ollie`);
    assert.equal((await world.toolsrv(["apparmor"])).stdout, shipped);
  },
);
