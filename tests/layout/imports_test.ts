/** Imports point the way that docs/architecture.md says. */
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { SOURCE_ENTRIES } from "../../lib/host/self.ts";
import { sourceFilesIn } from "../../lib/host/self_source.ts";
import { CHECKOUT } from "../support/shared.ts";

const IMPORT = /^(?:import|export) (type )?(?:[^;"]*?from )?"([^"]+)"|\bimport\(\s*"([^"]+)"/gm;

function importsOf(file) {
  const text = Deno.readTextFileSync(join(CHECKOUT, file));
  return Array.from(text.matchAll(IMPORT), ([, typeOnly, eager, lazy]) => {
    const name = eager ?? lazy;
    const isOwn = name.startsWith(".");
    return { target: isOwn ? join(dirname(file), name) : name, isOwn, typeOnly, lazy };
  });
}

const partOf = (path) => path.split("/").slice(0, path.startsWith("lib/") ? 2 : 1).join("/");

function isAllowed(file, { target, lazy }) {
  const [from, to] = [partOf(file), partOf(target)];
  if (from === to) return true;
  if (from === "lib/9p" || from === "lib/host") return false;
  return to.startsWith("lib/") || (file === "olliesrv/main.ts" && to === "toolsrv" && !!lazy);
}

Deno.test("the services import lib, and lib/9p and lib/host import no other part", () => {
  const files = ["lib", "olliesrv", "toolsrv"].flatMap((folder) => sourceFilesIn(CHECKOUT, folder))
    .filter((file) => file.endsWith(".ts"));
  const edges = files.flatMap((file) =>
    importsOf(file).filter((i) => i.isOwn).map((i) => [file, i])
  );
  assert(edges.length > 1000, "the imports were not found");
  assert.deepEqual(edges.filter(([file, each]) => !isAllowed(file, each)), []);
  assert(!isAllowed("lib/tools/bash.ts", { target: "olliesrv/main.ts" }));
  assert(!isAllowed("olliesrv/frontends/cli/ask.ts", { target: "toolsrv/cli/program.ts", lazy: true }));
});

Deno.test("the helper and the guest load no package", () => {
  const loaded = new Set([SOURCE_ENTRIES.helper, SOURCE_ENTRIES.guest]);
  for (const file of loaded) {
    for (const { target, isOwn } of importsOf(file).filter(({ typeOnly }) => !typeOnly)) {
      assert(isOwn, `${file} loads ${target}`);
      loaded.add(target);
    }
  }
  assert(loaded.has("lib/host/ffi/libc.ts"));
});
