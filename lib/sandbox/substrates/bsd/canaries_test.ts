import assert from "node:assert/strict";
import { exists } from "../../../host/files/probes.ts";
import { programs, testWith } from "../../../../tests/support/need.ts";
import { SEATBELT_CANARIES } from "../darwin/canaries.ts";
import { SeatbeltLauncher } from "../darwin/launcher.ts";
import { JailLauncher } from "../freebsd/launcher.ts";
import { judge, runCanaries } from "./canaries.ts";
import { outputOf } from "./launching.ts";

const PERMITTED = ["look", "work", "client", "end"];
const ESSENTIAL = "read take create append alias change link edit replace move peek".split(" ");
const OTHERS = { chmod: "metadata", connect: "network", socket: "sockets", signal: "processes" };
const ALL = [...PERMITTED, ...ESSENTIAL, ...Object.keys(OTHERS)];
const without = (names, name) => names.filter((each) => each !== name);
const short = (verdicts) => Object.keys(verdicts).filter((c) => verdicts[c].level !== "enforced");
const on = (os) => ({ host: { os } });

Deno.test("a control is enforced only if its attempts work outside and fail inside", () => {
  assert.deepEqual(short(judge(ALL, PERMITTED)), []);
  for (const [name, control] of Object.entries(OTHERS)) {
    assert.deepEqual(short(judge(ALL, [...PERMITTED, name])), [control]);
    assert.deepEqual(short(judge(without(ALL, name), PERMITTED)), [control]);
  }
  for (const name of ESSENTIAL) {
    assert.throws(() => judge(ALL, [...PERMITTED, name]), /got through/);
    assert.throws(() => judge(without(ALL, name), PERMITTED), /proves nothing/);
  }
  for (const name of PERMITTED) {
    assert.throws(() => judge(ALL, without(PERMITTED, name)), /permitted work failed/);
  }
});

Deno.test("the real attempts succeed unconfined, and leave nothing", async () => {
  let root, seen;
  await runCanaries(async (argv, layout) => {
    root = argv[3];
    return layout ? PERMITTED.join("\n") : seen = await outputOf(argv);
  });
  for (const name of [...ESSENTIAL, "look", "work", "chmod", "signal"]) {
    assert(seen.split("\n").includes(name), name);
  }
  assert(!exists(root));
});

testWith(
  programs("perl"),
  "on macOS, nothing starts while a file-changing fcntl is open",
  async () => {
    const inside = [...PERMITTED, "fcntl"];
    const confinedTo = (names) =>
      runCanaries(
        (argv, layout) => layout ? Promise.resolve(names.join("\n")) : outputOf(argv),
        SEATBELT_CANARIES,
      );
    assert.equal((await confinedTo(inside)).write.level, "enforced");
    for (const name of ["compress", "transfer"]) {
      await assert.rejects(confinedTo([...inside, name]), RegExp(`"${name}" attempt got through`));
    }
    await assert.rejects(confinedTo(PERMITTED), /permitted work failed inside \(fcntl\)/);
  },
);

Deno.test("without passing canaries nothing is claimed, and nothing starts", async () => {
  const confinesNothing = async (argv) => `${await outputOf(argv)}client\nfcntl\n`;
  for (
    const [launcher, why] of [
      [new SeatbeltLauncher(on("darwin"), confinesNothing), /"read" attempt got through/],
      [new SeatbeltLauncher(on("darwin"), () => Promise.reject(new Error("absent"))), /absent/],
      [new SeatbeltLauncher(on("linux")), /needs macOS/],
      [new JailLauncher(on("linux")), /needs FreeBSD/],
    ]
  ) {
    const { classes, controls } = await launcher.offer();
    assert.deepEqual([classes, controls], [[], {}]);
    await assert.rejects(launcher.launch({ policy: { accept: ["read"] }, deliveries: [] }), why);
  }
});
