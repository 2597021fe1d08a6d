import assert from "node:assert/strict";
import { mustRun } from "../support/shared.ts";
import { hostCases, prints } from "./cases.ts";

async function ownSteps(t, { world, open }) {
  await t.step("a protected file shows the user's later edits", async () => {
    const file = world.write("settings", "old\n");
    const space = open("copy", { protect: [file] });
    await prints(space, "(echo lost >settings); cat settings", "old\n");
    world.write(file, "newer\n");
    await prints(space, "cat settings", "newer\n");
  });
  await t.step("a jail leaves no mount behind", async () => {
    const work = world.write(`${world.root}/unmounted/file`, "").replace(/\/file$/, "");
    const flags = ["--substrate", "freebsd/jail", "--accept", "sockets", "--protect", "file"];
    const { code, stderr } = await world.toolsrv(["run", ...flags, "true"], { cwd: work });
    assert.equal(code, 0, stderr);
    assert(!(await mustRun("/sbin/mount", [])).includes(work));
  });
}

// Needs root. Older kernels pass Unix sockets through nullfs.
hostCases("freebsd/jail", { accept: ["sockets"], resizes: false, ownSteps });
