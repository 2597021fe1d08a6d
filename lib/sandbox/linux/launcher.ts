import { join } from "node:path";
import { attempt } from "../../host/errors.ts";
import type { HostFacts } from "../../host/facts.ts";
import { entriesOf } from "../../host/file_probes.ts";
import { linux } from "../../host/linux/os.ts";
import { selfCommand } from "../../host/self.ts";
import { NO_SUPPORT } from "../class_support.ts";
import type { ClassSupport } from "../contract.ts";
import { SandboxRefused } from "../controls.ts";
import type { PathRule } from "../grants/rules.ts";
import type { Launch, Launcher } from "../launcher.ts";
import { refuseShortfalls } from "../shortfalls.ts";
import type { SandboxSpec } from "../spec.ts";
import { assemble } from "./bpf.ts";
import type { HelperPlan } from "./helper_plan.ts";
import {
  LANDLOCK_LABEL,
  landlockLimitations,
  landlockVerdicts,
  planLandlock,
} from "./landlock_tier.ts";
import { killOrphans, liveGuests } from "./orphans.ts";
import { seccompRefusals } from "./seccomp.ts";

function whyNoLandlock(host: HostFacts): string {
  return host.landlockDisabled
    ? "Landlock is built into this kernel but switched off; add landlock to the lsm= boot option"
    : "this kernel or container has no Landlock; use Linux 5.13 or later, and a container " +
      "profile that allows the landlock calls";
}

const listFolder = (folder: string): string[] =>
  entriesOf(folder).filter((entry) => !entry.isSymlink).map((entry) => entry.name);

export class LinuxLauncher implements Launcher {
  readonly name = "linux";

  constructor(private readonly host: HostFacts) {}

  classes(): Promise<ClassSupport> {
    const abi = this.host.landlockAbi ?? 0;
    return Promise.resolve(
      abi === 0 ? { ...NO_SUPPORT, unavailable: { [LANDLOCK_LABEL]: whyNoLandlock(this.host) } } : {
        ...NO_SUPPORT,
        classes: ["CC1"],
        resolved: { CC1: LANDLOCK_LABEL },
        controls: { [LANDLOCK_LABEL]: landlockVerdicts(abi, {}, []) },
        limitations: { [LANDLOCK_LABEL]: landlockLimitations(abi) },
      },
    );
  }

  async launch(spec: SandboxSpec): Promise<Launch> {
    const abi = this.host.landlockAbi ?? 0;
    if (abi === 0) throw new SandboxRefused(whyNoLandlock(this.host));
    const temp = join(spec.stateFolder, "tmp");
    const rules: PathRule[] = [...spec.rules, { path: temp, access: "write", origin: "sandbox" }];
    const { landlock, seccomp } = planLandlock(abi, spec.policy, rules, listFolder);
    const controls = landlockVerdicts(abi, spec.policy, rules);
    refuseShortfalls(LANDLOCK_LABEL, controls, spec.policy);

    const [helper, guest] = await Promise.all([selfCommand("helper"), selfCommand("guest")]);
    const plan: HelperPlan = {
      landlock,
      seccomp: assemble(seccompRefusals(seccomp), Deno.build.arch),
      guest,
    };
    Deno.mkdirSync(temp, { mode: 0o700 });
    linux.adoptOrphans();
    const process = new Deno.Command(helper.path, {
      args: helper.args,
      env: helper.env,
      clearEnv: true,
      cwd: "/",
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    liveGuests.add(process.pid);
    return {
      class: "CC1",
      label: LANDLOCK_LABEL,
      controls,
      temp,
      process,
      preamble: plan,
      async destroy() {
        attempt(() => process.kill("SIGKILL"));
        await process.status;
        liveGuests.delete(process.pid);
        await killOrphans();
      },
    };
  }
}
