/** The substrate that confines nothing. It is used only when it is asked for by name. */
import { homedir } from "node:os";
import { join } from "node:path";
import { attempt } from "../../../base/errors.ts";
import { withChildSignalBlocked } from "../../../host/ffi/libc_linux.ts";
import { spawnPiped } from "../../../host/processes/piped_child.ts";
import { killDescendants } from "../../../host/processes/process_tree.ts";
import { selfCommand } from "../../../host/self.ts";
import { CONTROLS, unsupported, type Verdicts } from "../../../policy/controls.ts";
import { NONE } from "../../../policy/labels.ts";
import type { ClassSupport } from "../../../protocol/reports.ts";
import { childGuest } from "../../contract/child_guest.ts";
import { NO_SUPPORT } from "../../contract/class_support.ts";
import type { Launch, Launcher } from "../../contract/launcher.ts";
import type { SandboxSpec } from "../../grants/spec.ts";

const NOTICE = "there is no sandbox: tools can do all that you can, and can read your keys";

const VERDICTS = Object.fromEntries(CONTROLS.map((control) => [
  control,
  unsupported("nothing is confined", "drop --substrate none"),
])) as Verdicts;

/** Removes the spec's limits, so that the model and `why` do not report limits that do not hold. */
export function unconfined(spec: SandboxSpec): SandboxSpec {
  return {
    ...spec,
    policy: { ...spec.policy, network: "open" },
    // The granted trees keep their rules, which say what checkpoints and guards cover.
    rules: [
      { path: "/", access: "write", origin: "sandbox" },
      ...spec.rules.filter(({ access, origin }) => access === "write" && origin !== "sandbox"),
    ],
    limits: [],
    env: { ...spec.env, HOME: homedir() },
    settings: {},
    seeds: [],
    shownFiles: [],
    notes: [],
  };
}

export class NoneLauncher implements Launcher {
  readonly name = NONE;

  offer(): Promise<ClassSupport> {
    return Promise.resolve({
      ...NO_SUPPORT,
      classes: ["CC0"],
      resolved: { CC0: NONE },
      sessionRecording: true,
      recordPerRun: true,
      controls: { [NONE]: VERDICTS },
    });
  }

  async launch({ stateFolder }: SandboxSpec): Promise<Launch> {
    const { path, args, env } = await selfCommand("guest");
    const temp = join(stateFolder, "tmp");
    Deno.mkdirSync(temp, { mode: 0o700 });
    const spawn = (): Deno.ChildProcess => spawnPiped([path, ...args], env);
    const process = Deno.build.os === "linux" ? withChildSignalBlocked(spawn) : spawn();
    return {
      class: "CC0",
      label: NONE,
      controls: VERDICTS,
      notes: [NOTICE],
      temp,
      privateNetwork: false,
      guardsByMount: false,
      guest: childGuest(process),
      async destroy() {
        // While the guest lives, even orphans are its children.
        killDescendants(({ parent }) => parent === process.pid);
        attempt(() => process.kill("SIGKILL"));
        await process.status;
      },
    };
  }
}
