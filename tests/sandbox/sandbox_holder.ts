/** Stands in for a toolsrv: it holds sandboxes until it is killed, or reports on those of others. */
import { LauncherSubstrate } from "../../lib/sandbox/launcher_substrate.ts";
import { readDeps } from "../../lib/sandbox/read_deps.ts";
import { openSandboxes } from "../../lib/sandbox/sandboxes.ts";
import { LinuxLauncher } from "../../lib/sandbox/substrates/linux/launcher.ts";
import { openNetwork } from "../../toolsrv/egress/sandbox_network.ts";
import { needsFreezer } from "../support/this_host.ts";

const deps = readDeps(openNetwork);
const { start, ask } = JSON.parse(Deno.args[0]);

if (ask) {
  const substrate = new LauncherSubstrate(new LinuxLauncher(deps), deps);
  const answers = ask.map(async ({ ref, id }) => {
    const status = await substrate.agentStatus(ref, id);
    if (status.state === "running") return status.state;
    return `${status.state} ${await substrate.wait(ref).catch((error) => error.constructor.name)}`;
  });
  console.log(JSON.stringify(await Promise.all(answers)));
} else {
  const sandboxes = openSandboxes(deps);
  const held = start.map(async ({ label, script, wait, freeze }) => {
    const request = { cwd: Deno.cwd(), policy: {}, substrate: label };
    const substrate = await sandboxes.substrate(label);
    const sandbox = await sandboxes.start(request, { env: {}, privatePaths: [] });
    const { ref, launch } = sandbox;
    const spoke = Promise.withResolvers();
    const id = await substrate.exec(ref, { argv: ["sh", "-c", script] }, () => spoke.resolve());
    await (wait ? substrate.wait(ref) : spoke.promise);
    if (freeze && !needsFreezer()) await substrate.freeze(ref);
    return { ref, id, pid: launch.guest.pid };
  });
  Deno.writeTextFileSync(Deno.args[1], JSON.stringify(await Promise.all(held)) + "\n");
}
