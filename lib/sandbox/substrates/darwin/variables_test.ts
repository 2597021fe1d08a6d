import assert from "node:assert/strict";
import { seatbeltVariables } from "./variables.ts";

Deno.test("caches lie in the private temp folder, and a filtered JVM dials over IPv4", () => {
  for (const [network, proxy] of [["open"], ["off"], [{ allow: ["example.org"] }, 4000]]) {
    const { JAVA_TOOL_OPTIONS: jvm, ...paths } = seatbeltVariables("/t", "/h", { network }, proxy);
    assert.equal(jvm.includes("preferIPv4Stack=true"), network !== "open");
    assert.equal(jvm.includes("-Dhttps.proxyPort=4000"), proxy !== undefined);
    assert.equal(paths.xcrun_db, "/t/xcrun_db");
    assert.deepEqual(Object.values(paths).filter((path) => !path.startsWith("/t/")), []);
  }
});
