import assert from "node:assert/strict";
import * as fc from "fast-check";
import { followingOnce, followLinks } from "./links.ts";

Deno.test("following by shared folders gives what following a path whole does", () => {
  const root = Deno.realPathSync(Deno.makeTempDirSync());
  try {
    Deno.mkdirSync(`${root}/a/b`, { recursive: true });
    Deno.writeTextFileSync(`${root}/a/file`, "");
    const links = {
      "up": "a/b/..",
      "a/up": "../up",
      "a/b/far": `${root}/up/b`,
      "gone": "no/where",
    };
    for (const [name, to] of Object.entries(links)) Deno.symlinkSync(to, `${root}/${name}`);
    const name = fc.constantFrom("a", "b", "file", "up", "far", "gone", "no", "..", ".", "");
    const follow = followingOnce();
    fc.assert(
      fc.property(fc.array(name, { maxLength: 6 }), (names) => {
        const path = [root, ...names].join("/");
        assert.deepEqual(follow(path), followLinks(path));
      }),
      { numRuns: 2000 },
    );
    assert.deepEqual(follow(`${root}/a/up/file`), {
      real: `${root}/a/file`,
      links: [`${root}/a/up`, `${root}/up`],
    });
  } finally {
    Deno.removeSync(root, { recursive: true });
  }
});
