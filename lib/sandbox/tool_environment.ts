/** The variables that a sandbox's tools get. */
import type { ClientContext } from "../policy/policy.ts";
import { passedNames, pickVariables } from "../policy/variables.ts";
import type { Launch } from "./contract/launcher.ts";
import type { SandboxNetwork } from "./contract/network.ts";
import type { SandboxSpec, Seed } from "./grants/spec.ts";
import { NO_EDITOR, nodeThroughProxy } from "./grants/tool_settings.ts";

type Variables = Readonly<Record<string, string>>;

export class ToolEnvironment {
  #passed: Variables;
  /** Set when a program that knows of no proxy reaches the allowed hosts. */
  isTransparent = false;

  constructor(
    private readonly spec: SandboxSpec,
    private readonly launch: Launch,
    private readonly network: SandboxNetwork,
  ) {
    this.#passed = spec.passed;
  }

  get #node(): ReturnType<typeof nodeThroughProxy> | undefined {
    const isNeeded = !this.isTransparent && "HTTPS_PROXY" in this.network.env;
    return isNeeded ? nodeThroughProxy(this.spec.innerHome) : undefined;
  }

  /** The files that the variables name. */
  get seeds(): Seed[] {
    return this.#node?.seeds ?? [];
  }

  /** What every process gets. None of it is secret. */
  get common(): Variables {
    const { spec, launch, network } = this;
    return {
      ...spec.settings,
      ...launch.env ?? spec.env,
      TMPDIR: launch.temp,
      ...launch.addedEnv,
      ...this.#node?.env,
      ...network.env,
      ...spec.policy.env?.set,
    };
  }

  /** What a process gets besides, which may be secret, and may change while the sandbox runs. */
  forProcess(hasTerminal: boolean): Variables {
    const { spec: { policy, proxyVariables }, network } = this;
    const added = {
      ...!hasTerminal && NO_EDITOR,
      ...policy.network === "open" && proxyVariables,
      ...this.#passed,
    };
    const fixed = { ...network.env, ...policy.env?.set };
    return {
      ...Object.fromEntries(Object.entries(added).filter(([name]) => !(name in fixed))),
      ...network.credentials.length > 0 &&
        network.credentialEnv({ ...this.common, ...this.#passed }),
    };
  }

  lend(context: ClientContext): void {
    this.#passed = pickVariables(passedNames(this.spec.policy), context);
  }
}
