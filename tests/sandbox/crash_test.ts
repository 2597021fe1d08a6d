import assert from "node:assert/strict";
import { join } from "node:path";
import { entriesOf } from "../../lib/host/files/probes.ts";
import { processesWith, uniqueSleep } from "../support/processes.ts";
import { createWorld, eventually, USERS } from "../support/world.ts";

const [NAMESPACES, LANDLOCK] = ["linux/namespaces", "linux/landlock"];

function holderCommand(world, order) {
  const [deno, ...rest] = world.command("toolsrv");
  const holder = join(rest.at(-1), "../../tests/sandbox/sandbox_holder.ts");
  return [deno, "run", "-A", "--quiet", holder, JSON.stringify(order)];
}

async function hold(world, start) {
  const report = join(world.root, crypto.randomUUID());
  const child = world.spawnCommand([...holderCommand(world, { start }), report], {
    stdout: "null",
    stderr: "inherit",
  });
  await eventually("the sandboxes are up", () => world.read(report)?.endsWith("\n"));
  return { child, boxes: JSON.parse(world.read(report)) };
}

for (const user of USERS) {
  Deno.test(`the next toolsrv clears a crash, and spares the living, as ${user}`, async () => {
    await using world = await createWorld({ user });
    const ask = async (ask) =>
      JSON.parse((await world.runCommand(holderCommand(world, { ask }))).stdout);
    const cgroupsOf = async ({ ref }) =>
      (await world.runCommand(["find", "/sys/fs/cgroup", "-name", `ollie-${ref}*`])).stdout;
    const [paused, orphaned, living] = [uniqueSleep(), uniqueSleep(), uniqueSleep()];
    const script = (mark) => `env -i setsid sh -c 'echo up; exec sleep ${mark}' & wait`;
    const [crashed, alive] = await Promise.all([
      hold(world, [
        { label: NAMESPACES, script: "exit 3", wait: true },
        { label: NAMESPACES, script: script(paused), freeze: true },
        { label: LANDLOCK, script: script(paused), freeze: true },
        { label: LANDLOCK, script: script(orphaned) },
      ]),
      hold(world, [{ label: LANDLOCK, script: script(living) }]),
    ]);
    const cgroupsOfLiving = await cgroupsOf(alive.boxes[0]);

    // Stopped first, so that neither it nor the last guest gets to clean up after the other.
    crashed.child.kill("SIGSTOP");
    Deno.kill(crashed.boxes[3].pid, "SIGKILL");
    crashed.child.kill("SIGKILL");
    await crashed.child.status;
    await eventually("the frozen tools have gone", () => processesWith(paused).length === 0);
    assert.notDeepEqual(processesWith(orphaned), []);

    const expected = ["exited 3", ...Array(3).fill("lost SandboxLost"), "running"];
    assert.deepEqual(await ask([...crashed.boxes, ...alive.boxes]), expected);
    assert.equal((await world.toolsrv(["run", "--", "true"])).code, 0);
    assert.deepEqual(processesWith(orphaned), []);
    for (const box of crashed.boxes) assert.equal(await cgroupsOf(box), "");
    const folders = entriesOf(join(world.data, "sandboxes")).map(({ name }) => name);
    assert.deepEqual(folders, [alive.boxes[0].ref]);
    assert.deepEqual(await ask([...crashed.boxes, ...alive.boxes]), expected);
    assert.equal(await cgroupsOf(alive.boxes[0]), cgroupsOfLiving);
    assert(processesWith(`sleep\0${living}`).length > 0);

    alive.child.kill("SIGKILL");
    await alive.child.status;
    await world.toolsrv(["run", "--", "true"]);
    assert.equal(await cgroupsOf(alive.boxes[0]), "");
  });
}
