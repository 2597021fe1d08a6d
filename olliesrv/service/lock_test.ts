import assert from "node:assert/strict";
import { hasReleased, lockData, lockHolder } from "./lock.ts";

Deno.test("a crash's record is gone before the next service holds the lock", async () => {
  const data = Deno.makeTempDirSync();
  try {
    Deno.writeTextFileSync(`${data}/lock`, JSON.stringify({ pid: 1, addresses: ["unix!/old"] }));
    // A client that is testing the lock makes the new service wait.
    const looking = Deno.openSync(`${data}/lock`);
    looking.lockSync(false);
    const locking = lockData(data);
    assert.equal(Deno.readTextFileSync(`${data}/lock`), "");
    looking.close();
    using _lock = await locking;
    assert.equal(lockHolder(data).pid, Deno.pid);
  } finally {
    Deno.removeSync(data, { recursive: true });
  }
});

Deno.test("a service that is rewriting its record has not released the lock", async () => {
  const data = Deno.makeTempDirSync();
  try {
    {
      using _lock = await lockData(data);
      assert.equal(hasReleased(data, Deno.pid + 1), true);
      Deno.truncateSync(`${data}/lock`);
      assert.equal(hasReleased(data, Deno.pid), false);
    }
    assert.equal(hasReleased(data, Deno.pid), true);
  } finally {
    Deno.removeSync(data, { recursive: true });
  }
});
