import { setTimeout as delay } from "node:timers/promises";
import { attempt } from "../../../base/errors.ts";
import { spawnPiped } from "../../../host/processes/piped_child.ts";
import { killDescendants } from "../../../host/processes/process_tree.ts";
import { selfCommand } from "../../../host/self.ts";
import { degraded } from "../../../policy/controls.ts";
import { refuseShortfalls } from "../../../policy/shortfalls.ts";
import type { ClassSupport } from "../../../protocol/reports.ts";
import { childGuest } from "../../contract/child_guest.ts";
import type { SandboxDeps } from "../../contract/deps.ts";
import type { Launch, Launcher } from "../../contract/launcher.ts";
import type { SandboxNetwork } from "../../contract/network.ts";
import type { SandboxSpec } from "../../grants/spec.ts";
import { runCanaries, type Runner } from "../bsd/canaries.ts";
import { offerFrom, outputOf, provenControls } from "../bsd/launching.ts";
import { tempOf } from "../bsd/layout.ts";
import { SEATBELT_CANARIES } from "./canaries.ts";
import { seatbeltVariables } from "./variables.ts";
import { sandboxExec, seatbeltProfile } from "./profile.ts";

const LABEL = "darwin/seatbelt";
const GUEST_EXIT_MS = 500;
/** Never dialled. It makes the canary's profile filter by port, as a real profile does. */
const STAND_IN_PROXY_PORT = 9;

const LIMITATIONS = [
  "the loopback is the host's: a server needs its port in `ports.publish`, or network: open",
  "there are no resource limits, freeze, drives or managed files",
  "a process that leaves its session and its parent may outlive the sandbox, still confined",
  "/tmp, Unix sockets, shared memory, the keychain and other system services are closed; honour TMPDIR",
  "a dual-stack client, such as gRPC's, cannot reach 127.0.0.1 without network: open",
  "programs that have macOS check certificates, as Go's do, need network: open",
];

const BEST_EFFORT = degraded(
  "tools cannot signal other processes, but may see them, and a daemon may escape a tree kill",
  "use a Linux host",
);

const runInProfile: Runner = (argv, layout) =>
  outputOf([
    ...layout ? sandboxExec(seatbeltProfile(layout, {}, STAND_IN_PROXY_PORT)) : [],
    ...argv,
  ]);

export class SeatbeltLauncher implements Launcher {
  readonly name = "darwin";
  #offer: Promise<ClassSupport> | undefined;

  constructor(private readonly deps: SandboxDeps, private readonly run: Runner = runInProfile) {}

  offer(): Promise<ClassSupport> {
    return this.#offer ??= offerFrom(LABEL, LIMITATIONS, async () => {
      if (this.deps.host.os !== "darwin") throw new Error("it needs macOS");
      const verdicts = await runCanaries(this.run, SEATBELT_CANARIES);
      const signalsHeld = verdicts.processes.level === "enforced";
      return signalsHeld ? { ...verdicts, processes: BEST_EFFORT } : verdicts;
    });
  }

  async launch(spec: SandboxSpec, _label: string, network: SandboxNetwork): Promise<Launch> {
    const { policy } = spec;
    const controls = provenControls(await this.offer(), LABEL, spec);
    refuseShortfalls(LABEL, controls, policy);
    const proxyPort = ["open", "off"].some((mode) => mode === policy.network)
      ? undefined
      : network.serveOnHost();
    const temp = tempOf(spec);
    Deno.mkdirSync(temp, { mode: 0o700 });
    const guest = await selfCommand("guest");
    const prefix = sandboxExec(seatbeltProfile(spec, policy, proxyPort));
    const process = spawnPiped([...prefix, guest.path, ...guest.args], guest.env);
    return {
      class: "CC1",
      label: LABEL,
      controls,
      notes: [],
      temp,
      addedEnv: seatbeltVariables(temp, spec.innerHome, policy, proxyPort),
      privateNetwork: false,
      guardsByMount: false,
      guest: childGuest(process),
      async destroy() {
        // Only the guest knows the orphans that launchd adopted, and it kills them on SIGHUP.
        attempt(() => process.kill("SIGHUP"));
        const ended = await Promise.race([process.status, delay(GUEST_EXIT_MS)]);
        if (!ended) killDescendants(({ pid }) => pid === process.pid);
        await process.status;
      },
    };
  }
}
