import assert from "node:assert/strict";
import { parseMountinfo } from "./mount_table.ts";

Deno.test("a mount is read whatever its name holds", () => {
  const rows = parseMountinfo(
    "30 1 8:1 /a\\040b /x\u00a0y\rz\\012 ro,nosuid shared:1 master:2 - ext4 /dev/sda1 rw,discard\n" +
      "31 1 0:40 / /mnt rw - tmpfs  rw\n",
  );
  assert.deepEqual(rows[0], {
    device: "8:1",
    root: "/a b",
    point: "/x\u00a0y\rz\n",
    writable: false,
    type: "ext4",
    source: "/dev/sda1",
    options: ["rw", "discard"],
  });
  assert.deepEqual([rows.length, rows[1].writable, rows[1].source], [2, true, ""]);
});
