import assert from "node:assert/strict";
import * as fc from "fast-check";
import { split, translate } from "./paths.ts";

Deno.test("paths that depend on who asks are rewritten for the tool", () => {
  const table = {
    "/proc/self/fd/1": "/proc/7/fd/1",
    "//proc//thread-self": "/proc/7",
    "/dev/fd/3": "/proc/7/fd/3",
    "/dev/shm/sem.a": "/own/$&/sem.a",
    "/dev/shmoo": "/dev/shmoo",
    "/proc/selfish": "/proc/selfish",
    "proc/self": "proc/self",
    "/work/dev/fd": "/work/dev/fd",
  };
  for (const [path, meant] of Object.entries(table)) {
    assert.equal(translate(path, 7, "/own/$&"), meant);
  }
});

Deno.test("any path splits into a folder and one name, and loses nothing", () => {
  const paths = fc.string({ unit: fc.constantFrom("/", ".", "a", "\n", "\xff"), minLength: 1 });
  fc.assert(fc.property(paths, (path) => {
    const [folder, name] = split(path);
    assert.match(name, /^[^/]+\/*$/);
    assert.match(folder, /(^|\/)$/);
    assert.equal(folder + name, /^\/+$/.test(path) ? "/." : path);
  }));
});
