import { attempt } from "../../host/errors.ts";
import type { HostFacts } from "../../host/facts.ts";
import { linux } from "../../host/linux/os.ts";
import { selfCommand } from "../../host/self.ts";
import { NO_SUPPORT } from "../class_support.ts";
import type { ClassSupport } from "../contract.ts";
import { unsupported } from "../controls.ts";
import type { Deps } from "../deps.ts";
import { writableTrees } from "../grants/rules.ts";
import type { Launch, Launcher } from "../launcher.ts";
import type { SandboxNetwork } from "../network.ts";
import { refuseShortfalls } from "../shortfalls.ts";
import type { SandboxSpec } from "../spec.ts";
import { assemble } from "./bpf.ts";
import type { HelperPlan } from "./helper_plan.ts";
import { LANDLOCK_LABEL, landlockLimitations, landlockVerdicts } from "./landlock_tier.ts";
import { NAMESPACE_VERDICTS, NAMESPACES_LABEL } from "./namespace_tier.ts";
import { killOrphans, liveGuests } from "./orphans.ts";
import { prepareLandlock, prepareNamespaces } from "./prepare.ts";
import { seccompRefusals } from "./seccomp.ts";
import { unsharePrefix, whyNoNamespaces } from "./unshare.ts";

const NO_LIMIT = unsupported("no resource limit is set", "none");
const LIMITS = { memory: NO_LIMIT, tasks: NO_LIMIT, cpu: NO_LIMIT };

function whyNoLandlock({ landlockAbi, landlockDisabled }: HostFacts): string | undefined {
  if (landlockAbi) return undefined;
  return landlockDisabled
    ? "Landlock is built into this kernel but switched off; add landlock to the lsm= boot option"
    : "this kernel or container has no Landlock; use Linux 5.13 or later, and a container " +
      "profile that allows the landlock calls";
}

/** One substrate with two tiers. It resolves to the stronger one whose probe passes. */
export class LinuxLauncher implements Launcher {
  readonly name = "linux";
  readonly #abi: number;
  #offer: Promise<ClassSupport> | undefined;

  constructor(private readonly deps: Deps) {
    this.#abi = deps.host.landlockAbi ?? 0;
  }

  offer(): Promise<ClassSupport> {
    return this.#offer ??= this.#probe();
  }

  async #probe(): Promise<ClassSupport> {
    const { host } = this.deps;
    const obstacles = {
      [NAMESPACES_LABEL]: await whyNoNamespaces(host.kernel),
      [LANDLOCK_LABEL]: whyNoLandlock(host),
    };
    const [namespaces, landlock] = Object.values(obstacles).map((obstacle) => !obstacle);
    const best = namespaces ? NAMESPACES_LABEL : landlock ? LANDLOCK_LABEL : undefined;
    const blocked = Object.entries(obstacles).filter((entry): entry is [string, string] =>
      !!entry[1]
    );
    return {
      ...NO_SUPPORT,
      ...best &&
        { classes: ["CC1"], resolved: { CC1: best }, sessionRecording: true, recordPerRun: true },
      ...namespaces && {
        structuralEgress: true,
        userDrives: true,
        managedFiles: true,
        ephemeralDiskEnforcement: "filesystem",
      },
      controls: {
        ...namespaces && { [NAMESPACES_LABEL]: { ...NAMESPACE_VERDICTS, ...LIMITS } },
        ...landlock && { [LANDLOCK_LABEL]: { ...landlockVerdicts(this.#abi), ...LIMITS } },
      },
      limitations: { ...landlock && { [LANDLOCK_LABEL]: landlockLimitations(this.#abi) } },
      unavailable: Object.fromEntries(blocked),
    };
  }

  async launch(spec: SandboxSpec, label: string, network: SandboxNetwork): Promise<Launch> {
    const inNamespaces = label === NAMESPACES_LABEL;
    const tier = inNamespaces
      ? prepareNamespaces(spec, this.#abi)
      : prepareLandlock(spec, this.#abi, network);
    const controls = { ...tier.verdicts, ...LIMITS };
    refuseShortfalls(label, controls, spec.policy);

    const [helper, guest] = await Promise.all([selfCommand("helper"), selfCommand("guest")]);
    const plan: HelperPlan = {
      root: tier.root,
      privateNetwork: tier.privateNetwork,
      landlock: tier.landlock,
      seccomp: assemble(seccompRefusals(tier.seccomp), Deno.build.arch),
      guest,
    };
    const prefix = inNamespaces
      ? unsharePrefix(tier.privateNetwork, writableTrees(spec.rules))
      : [];
    const [path, ...args] = [...prefix, helper.path, ...helper.args] as [string, ...string[]];
    linux.adoptOrphans();
    const process = new Deno.Command(path, {
      args,
      env: helper.env,
      clearEnv: true,
      cwd: "/",
      // No signal from the user's terminal reaches it, and /dev/tty is not theirs.
      detached: true,
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    liveGuests.add(process.pid);
    const obstacle = (await this.offer()).unavailable[NAMESPACES_LABEL];
    return {
      class: "CC1",
      label,
      controls,
      notes: [
        ...obstacle ? [`${NAMESPACES_LABEL} is unavailable: ${obstacle}`] : [],
        ...tier.notes,
      ],
      temp: tier.temp,
      privateNetwork: tier.privateNetwork,
      guardsByMount: inNamespaces,
      process,
      preamble: plan,
      async destroy() {
        attempt(() => process.kill("SIGKILL"));
        await process.status;
        liveGuests.delete(process.pid);
        await killOrphans(process.pid);
      },
    };
  }
}
