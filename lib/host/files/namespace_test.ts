import assert from "node:assert/strict";
import { join } from "node:path";
import {
  checkNamespace,
  defaultNamespace,
  ensureNamespace,
  releaseNamespace,
} from "./namespace.ts";

Deno.test("the default namespace is named as Plan 9 tools name it", () => {
  for (
    const [display, name] of [
      [undefined, ":0"],
      ["", ":0"],
      [":1.0", ":1"],
      [":1.1", ":1.1"],
      ["localhost:10.0", "localhost:10"],
      ["/tmp/launch-x/org.xquartz:0", "_tmp_launch-x_org.xquartz:0"],
    ]
  ) assert.equal(defaultNamespace("glenda", display), `/tmp/ns.glenda.${name}`);
});

Deno.test("a namespace is made private, checked, and removed only when empty", () => {
  const root = Deno.makeTempDirSync();
  using cleanup = new DisposableStack();
  cleanup.defer(() => Deno.removeSync(root, { recursive: true }));
  const folder = join(root, "ns");
  checkNamespace(folder);
  ensureNamespace(folder);
  assert.equal(Deno.statSync(folder).mode & 0o777, 0o700);

  Deno.symlinkSync(folder, join(root, "link"));
  assert.throws(() => ensureNamespace(join(root, "link")), /symbolic link/);
  Deno.writeTextFileSync(join(folder, "acme"), "");
  assert.throws(() => ensureNamespace(join(folder, "acme")), /not a directory/);
  Deno.chmodSync(folder, 0o750);
  assert.throws(() => checkNamespace(folder), /chmod 700/);
  if (Deno.uid() === 0) Deno.chownSync(folder, 65534, 65534);
  assert.throws(() => ensureNamespace(Deno.uid() === 0 ? folder : "/usr"), /another user/);

  releaseNamespace(folder);
  Deno.removeSync(join(folder, "acme"));
  releaseNamespace(folder);
  assert.throws(() => Deno.statSync(folder), Deno.errors.NotFound);
});
