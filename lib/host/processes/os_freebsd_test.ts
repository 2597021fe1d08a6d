import assert from "node:assert/strict";
import { programs, testWith } from "../../../tests/support/need.ts";
import { processesFromPs } from "./os_freebsd.ts";

testWith(programs("ps"), "ps gives each process's own parent and group", async () => {
  await using child = new Deno.Command("sleep", { args: ["60"], detached: true }).spawn();
  assert.deepEqual(
    processesFromPs().find(({ pid }) => pid === child.pid),
    { pid: child.pid, parent: Deno.pid, group: child.pid, zombie: false },
  );
});
