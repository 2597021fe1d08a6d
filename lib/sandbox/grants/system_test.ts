import assert from "node:assert/strict";
import { xcodeBundles } from "./system.ts";

Deno.test("every Xcode is found by its name, and the selected one wherever it lies", () => {
  const root = Deno.realPathSync(Deno.makeTempDirSync());
  try {
    const xcodes = ["apps/Xcode-beta.app", "apps/Xcode.app", "apps/Xcode_16.4.app", "disk/New.app"];
    for (const name of [...xcodes, "apps/Mail.app", "apps/Xcode notes", "tools"]) {
      Deno.mkdirSync(`${root}/${name}/Contents/Developer`, { recursive: true });
    }
    Deno.symlinkSync("disk/New.app/Contents/Developer", `${root}/selected`);
    Deno.symlinkSync("tools/Contents/Developer", `${root}/no-bundle`);
    const selectors = ["selected", "no-bundle", "absent"].map((name) => `${root}/${name}`);
    assert.deepEqual(
      xcodeBundles(`${root}/apps`, selectors),
      xcodes.map((name) => `${root}/${name}`),
    );
  } finally {
    Deno.removeSync(root, { recursive: true });
  }
});
