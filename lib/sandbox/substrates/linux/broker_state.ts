/** What toolsrv keeps for one broker: the folders for temp space, and the file of its rules. */
import { basename, dirname, join } from "node:path";
import { followLinks } from "../../../host/files/links.ts";
import { canonicalPath, isWithin } from "../../../host/files/paths.ts";
import { exists } from "../../../host/files/probes.ts";
import { removeTree } from "../../../host/files/remove_tree.ts";
import { reachablePorts } from "../../../policy/network.ts";
import { accessTo } from "../../grants/rules.ts";
import type { SandboxSpec } from "../../grants/spec.ts";
import { grantedTrees } from "../../grants/named_paths.ts";
import type {
  BrokerPlan,
  BrokerRules,
  HelperPlan,
  Tree,
} from "../../linux_kernel/plan/helper_plan.ts";
import { type BrokerTier, planBroker } from "./broker_plan.ts";
import { listFolder } from "./landlock_grants.ts";
import type { SelfCommand } from "../../../host/self.ts";
import { brokerFilter } from "../../linux_kernel/plan/broker_filter.ts";
import { jvmSettings } from "../../grants/tool_settings.ts";

/** Lies in /tmp, since the path of a Unix socket in it must fit in 107 bytes. */
export const tempFolderOf = (stateFolder: string): string =>
  join(canonicalPath("/tmp"), `ollie-${basename(stateFolder)}`);

export class BrokerState implements AsyncDisposable {
  readonly tier: BrokerTier;
  readonly env: Readonly<Record<string, string>>;
  readonly #rulesFile: string;
  readonly #sharedMemory: string;
  readonly #tempLock: Deno.FsFile;
  readonly #ports: Set<number>;
  /** The paths to close besides those in the spec's rules. Git's come and go with their folders. */
  #guards: string[] = [];
  #written = "";
  #trees: readonly Tree[] = [];

  constructor(
    private readonly spec: SandboxSpec,
    private readonly abi: number,
    proxyPort: number | undefined,
  ) {
    const temp = tempFolderOf(spec.stateFolder);
    const sharedMemory = this.#sharedMemory = join(spec.stateFolder, "shm");
    this.#rulesFile = join(spec.stateFolder, "broker_rules");
    this.tier = planBroker(spec, { abi, temp, sharedMemory, list: listFolder });
    this.env = { ...jvmSettings(temp, spec.innerHome, proxyPort), TMUX_TMPDIR: temp };
    this.#ports = new Set([...proxyPort ? [proxyPort] : [], ...reachablePorts(spec.policy)]);
    this.refreshGuards();
    Deno.mkdirSync(sharedMemory, { mode: 0o700 });
    // Not recursive, so that a folder which somebody else made is an error.
    Deno.mkdirSync(temp, { mode: 0o700 });
    // The lock keeps systemd-tmpfiles from clearing a long session's files.
    this.#tempLock = Deno.openSync(temp);
    this.#tempLock.lockSync(true);
  }

  /** Splits the plan of a helper that runs alone into the broker's frame and its helper's. */
  plans(whole: HelperPlan, helper: SelfCommand): [BrokerPlan, HelperPlan] {
    const { limits, seccomp } = whole;
    const openNetwork = this.spec.policy.network === "open";
    const [rulesFile, sharedMemory] = [this.#rulesFile, this.#sharedMemory];
    return [
      { limits, seccomp, landlock: this.tier.outer, helper, rulesFile, sharedMemory, openNetwork },
      {
        ...whole,
        limits: { join: [] },
        seccomp: brokerFilter(this.abi, openNetwork, Deno.build.arch),
      },
    ];
  }

  /** Closes the guarded paths as they are now, such as those of a repository that is new. */
  refreshGuards(): void {
    const { rules, policy, workspace, pinned } = this.spec;
    const isGits = ({ origin, restricts }: typeof rules[number]): boolean =>
      !!restricts && origin === "git";
    const others = rules.filter((rule) => !isGits(rule));
    const granted = [workspace, ...grantedTrees(policy, workspace)];
    const reached = (paths: string[]): string[] =>
      paths.map((path) => followLinks(path)).flatMap(({ real, links }) => [real, ...links])
        .filter((path) =>
          accessTo(others, path) === "write" && !granted.some((tree) => isWithin(tree, path))
        );
    // Where there is no repository, `git init` may make one. A guard never goes while its folder
    // stays, since tools can change what git's guards are computed from.
    const gits = [...this.#guards, ...reached(this.spec.gitGuarded())].filter((path) =>
      exists(dirname(path))
    );
    this.#guards = [...new Set([...gits, ...pinned, ...reached(this.spec.guarded())])];
    this.#write();
  }

  closes(path: string): boolean {
    return this.#trees.findLast((tree) => isWithin(path, tree.path))?.kind === "closed";
  }

  reach(ports: readonly number[]): void {
    for (const port of ports) this.#ports.add(port);
    this.#write();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await removeTree(this.tier.temp).catch(() => {});
    this.#tempLock.close();
  }

  #write(): void {
    const isAbsentGits = ({ path }: Tree): boolean =>
      !exists(dirname(path)) &&
      this.spec.rules.some((rule) => rule.path === path && rule.origin === "git");
    const rules: BrokerRules = {
      trees: [
        ...this.tier.trees.filter((tree) => !isAbsentGits(tree)),
        ...this.#guards.map((path): Tree => ({ path, kind: "closed" })),
      ],
      ports: [...this.#ports],
    };
    this.#trees = rules.trees;
    const line = `${JSON.stringify(rules)}\n`;
    if (line !== this.#written) Deno.writeTextFileSync(this.#rulesFile, line, { append: true });
    this.#written = line;
  }
}
