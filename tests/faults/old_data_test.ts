import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { FILES } from "../support/guarded_project.ts";
import { programs, testWith } from "../support/need.ts";
import { servedWorld } from "../support/served.ts";
import { eventually } from "../support/world.ts";

// Users hold data folders like this one. When this test fails, mend the reader, never the fixture.
const FIXTURE = join(import.meta.dirname, "../fixtures/data_format_1");
const OLD_WORKSPACE = "/ollie-fixture/project";

const PROJECT = `umask 022; git init -q; echo one > code; echo mine > notes; mkdir d; echo x > d/run
  chmod 755 d/run; ln -s code link; echo .env > .gitignore; echo KEY=1 > .env`;
/** What the fixture's session "old" ran in that project. */
const TURNS = ["echo two > code; rm notes", "rm -r d link; echo new > added; echo 2 >> code"];

const homeName = (workspace) => createHash("sha256").update(workspace).digest("hex").slice(0, 16);

/** Copies the fixture, as if it had been written for `workspace`. */
function install(world, workspace, path = "") {
  for (const { name, isDirectory } of Deno.readDirSync(join(FIXTURE, path))) {
    const inner = join(path, name);
    const placed = inner.replace(homeName(OLD_WORKSPACE), homeName(workspace));
    if (isDirectory) {
      // Git keeps no folder's mode.
      Deno.mkdirSync(join(world.data, placed), { recursive: true, mode: 0o700 });
      install(world, workspace, inner);
    } else {
      world.write(
        join(world.data, placed),
        Deno.readTextFileSync(join(FIXTURE, inner)).replaceAll(OLD_WORKSPACE, workspace),
      );
    }
  }
}

for (const pruned of [false, true]) {
  const name = `a data folder of format 1 opens, diffs and undoes${
    pruned ? ", after a prune" : ""
  }`;
  testWith(programs("git"), name, async () => {
    await using served = await servedWorld({ form: "packed" });
    const { world } = served;
    const cwd = join(world.root, "project");
    Deno.mkdirSync(cwd);
    const after = async (script) =>
      (await world.runCommand(["bash", "-c", `umask 022; ${script}; ${FILES}`], { cwd })).stdout;
    const pictures = [await after(PROJECT), await after(TURNS[0]), await after(TURNS[1])];
    await world.killService("SIGTERM");
    install(world, cwd);
    await served.start();
    if (pruned) assert.match((await world.olliesrv(["prune"])).stdout, /journals of ended/);

    const session = served.at("old");
    assert.match(await session.read("chat"), /rm notes.*rm -r d link/s);
    assert.match(await session.read("diff"), /\+new\n.* two\n\+2\n.*a\/d\/run/s);
    assert.match(await session.read("changes"), /-one\n\+two\n\+2\n.*-mine\n/s);
    assert.equal(await session.turn("!cat ~/kept; rm .env"), "idle\n");
    assert.equal(await session.read("reply"), "cached\n");
    for (const picture of pictures.toReversed()) {
      await session.write("ctl", "undo");
      assert.equal(await after("true"), picture);
    }
    await session.write("ctl", "kill");
    await eventually("its store has gone", () => {
      return [...Deno.readDirSync(join(world.data, "workspaces"))].length === 0;
    });
  });
}
