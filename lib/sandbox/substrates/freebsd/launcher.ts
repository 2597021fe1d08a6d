import { attempt } from "../../../base/errors.ts";
import { spawnPiped } from "../../../host/processes/piped_child.ts";
import { selfCommand } from "../../../host/self.ts";
import { degraded, type Verdicts } from "../../../policy/controls.ts";
import { needsProxy } from "../../../policy/network.ts";
import { refuseShortfalls } from "../../../policy/shortfalls.ts";
import type { ClassSupport } from "../../../protocol/reports.ts";
import { childGuest } from "../../contract/child_guest.ts";
import type { SandboxDeps } from "../../contract/deps.ts";
import type { Launch, Launcher } from "../../contract/launcher.ts";
import type { SandboxNetwork } from "../../contract/network.ts";
import { accessTo } from "../../grants/rules.ts";
import type { SandboxSpec } from "../../grants/spec.ts";
import { jvmSettings } from "../../grants/tool_settings.ts";
import { runCanaries, type Runner } from "../bsd/canaries.ts";
import { offerFrom, outputOf, provenControls } from "../bsd/launching.ts";
import { tempOf } from "../bsd/layout.ts";
import { createJail, removeJail, THIS_HOST } from "./jail.ts";

const LABEL = "freebsd/jail";

const LIMITATIONS = [
  "tools run as the jail's root, so what they make belongs to root",
  "an allowlist and `ports` need --accept network, and with no network there is no loopback",
  "there are no resource limits, freeze, drives, managed files or /tmp; honour TMPDIR",
  "a file system mounted below a granted folder needs a grant of its own",
  "a single file cannot be writable inside a read-only folder",
  "a terminal keeps its first size, and has no separate stderr",
];

/** The canaries' verdicts, degraded where this policy weakens them. */
export function jailVerdicts(
  proven: Verdicts,
  { policy, pinned, rules }: Pick<SandboxSpec, "policy" | "pinned" | "rules">,
): Verdicts {
  const link = pinned.find((path) => accessTo(rules, path) === "write");
  const loose = degraded(`a tool can replace the link ${link}`, "name its target instead");
  const shared = degraded(
    "the jail shares the host's network, so a tool that ignores the proxy can reach any host",
    "use network: off, or a Linux host",
  );
  return {
    ...proven,
    ...link && { protect: loose, hide: loose },
    ...needsProxy(policy) && { network: shared },
  };
}

const runInJail: Runner = async (argv, layout) => {
  if (!layout) return await outputOf(argv);
  const { prefix } = await createJail(THIS_HOST, layout, false);
  return await outputOf([...prefix, ...argv])
    .finally(() => removeJail(THIS_HOST, layout.stateFolder));
};

export class JailLauncher implements Launcher {
  readonly name = "freebsd";
  #offer: Promise<ClassSupport> | undefined;

  constructor(private readonly deps: SandboxDeps) {}

  offer(): Promise<ClassSupport> {
    return this.#offer ??= offerFrom(LABEL, LIMITATIONS, () => {
      if (this.deps.host.os !== "freebsd") throw new Error("it needs FreeBSD");
      if (Deno.uid() !== 0) throw new Error("only root can make jails; run toolsrv as root");
      return runCanaries(runInJail);
    });
  }

  async launch(spec: SandboxSpec, _label: string, network: SandboxNetwork): Promise<Launch> {
    const controls = jailVerdicts(provenControls(await this.offer(), LABEL, spec), spec);
    refuseShortfalls(LABEL, controls, spec.policy);
    const proxied = needsProxy(spec.policy);
    const proxyPort = proxied ? network.serveOnHost() : undefined;
    const guest = await selfCommand("guest");
    const networked = proxied || spec.policy.network === "open";
    const { prefix, staleCopy } = await createJail(THIS_HOST, spec, networked);
    const remove = (): Promise<void> => this.sweep(spec.stateFolder);
    try {
      const process = spawnPiped([...prefix, guest.path, ...guest.args], guest.env);
      return {
        class: "CC1",
        label: LABEL,
        controls,
        notes: [],
        temp: tempOf(spec),
        privateNetwork: false,
        guardsByMount: true,
        lostMount: staleCopy,
        addedEnv: jvmSettings(tempOf(spec), spec.innerHome, proxyPort),
        guest: childGuest(process),
        async destroy() {
          attempt(() => process.kill("SIGKILL"));
          await process.status;
          await remove();
        },
      };
    } catch (error) {
      await remove();
      throw error;
    }
  }

  sweep(stateFolder: string): Promise<void> {
    return removeJail(THIS_HOST, stateFolder);
  }
}
