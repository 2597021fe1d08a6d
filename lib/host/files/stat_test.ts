import assert from "node:assert/strict";
import { portableStat, statOrCause } from "./stat.ts";
import { statx } from "./stat_linux.ts";

/** statx and Deno encode devices differently, and Deno drops the fraction of a change time. */
const comparable = (looked) =>
  typeof looked === "string"
    ? looked
    : { ...looked, device: 0, changedAt: Math.floor(looked.changedAt / 1000) };

Deno.test("the system's own stat agrees with Deno's", () => {
  const root = Deno.makeTempDirSync();
  try {
    Deno.writeTextFileSync(`${root}/é`, "abc", { mode: 0o640 });
    Deno.truncateSync(`${root}/é`, 2 ** 32 + 5);
    Deno.utimeSync(`${root}/é`, 0, new Date(5_000_000_000_123));
    for (const [name, to] of [["link", "é"], ["dangling", "no"], ["loop", "loop"]]) {
      Deno.symlinkSync(to, `${root}/${name}`);
    }
    const names = ["", "é", "link", "dangling", "loop", "no", "é/below", "a\0b", "x/".repeat(3000)];
    for (const path of [...names.map((name) => `${root}/${name}`), "/dev/null"]) {
      for (const follow of [false, true]) {
        assert.deepEqual(
          comparable(statOrCause(path, follow)),
          comparable(portableStat(path, follow)),
        );
      }
    }
    assert.equal(statOrCause(`${root}/link`, true).size, 2 ** 32 + 5);
    assert.notEqual(statOrCause(root).device, statOrCause("/dev/null").device);
    if (Deno.build.os === "linux") assert.equal(statx(root, false).type, "folder");
  } finally {
    Deno.removeSync(root, { recursive: true });
  }
});
