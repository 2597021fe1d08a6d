/** This host's sandboxes: the way from a request to a running guest. */
import { join } from "node:path";
import { messageOf } from "../host/errors.ts";
import { dataFolder } from "../host/paths.ts";
import { ensureOwnFolder } from "../host/private_folder.ts";
import { NO_SUPPORT } from "./class_support.ts";
import type { ClassSupport, Sandbox, Substrate, TargetFacts } from "./contract.ts";
import { SandboxRefused } from "./controls.ts";
import type { Deps } from "./deps.ts";
import type { Explanation, Question } from "./explain/explanation.ts";
import { LinuxLauncher } from "./linux/launcher.ts";
import { clearRemains } from "./linux/limits/remains.ts";
import { sweepStatuses } from "./main_status.ts";
import type { ClientContext, SandboxRequest } from "./policy.ts";
import { ResidentSubstrate } from "./resident_substrate.ts";
import { resolveSpec } from "./resolve.ts";
import { sweepStateFolders } from "./state_folder.ts";

export interface Started {
  readonly substrate: Substrate;
  readonly sandbox: Sandbox;
}

export interface Sandboxes {
  facts(): Promise<TargetFacts>;
  /** Throws `SandboxRefused`, whatever the cause. */
  start(request: SandboxRequest, context: ClientContext): Promise<Started>;
  /** What that sandbox would allow. Starts nothing; throws `SandboxRefused` for a bad policy. */
  why(request: SandboxRequest, context: ClientContext, question: Question): Promise<Explanation>;
  /** Kills them all. */
  close(): Promise<void>;
}

/** The label that will serve `request`. A pin or a name that cannot be met never falls back. */
function chooseLabel(
  { policy, substrate }: SandboxRequest,
  offer: ClassSupport,
  deps: Deps,
): string {
  const labels = Object.keys(offer.controls);
  const wanted = policy.class ?? "CC1";
  const served = offer.classes.find((each) => each >= wanted);
  if (!served) {
    const causes = Object.entries(offer.unavailable).map(([label, cause]) =>
      `\n${label}: ${cause}`
    );
    throw new SandboxRefused(`this host cannot confine tools at class ${wanted}${causes.join("")}`);
  }
  const pin = deps.pins[served];
  const named = substrate === "linux" ? pin : substrate ?? pin;
  if (pin !== undefined && named !== pin) {
    throw new SandboxRefused(`OLLIE_CONFINEMENT_MAP pins ${served} to ${pin}; drop --substrate`);
  }
  if (named !== undefined && !labels.includes(named)) {
    const cause = offer.unavailable[named] ?? `this host has ${labels.join(", ")}`;
    throw new SandboxRefused(`the substrate ${named} is not available: ${cause}`);
  }
  if (policy.image) throw new SandboxRefused("no substrate here runs an image; remove that key");
  return named ?? offer.resolved[served]!;
}

export function openSandboxes(deps: Deps): Promise<Sandboxes> {
  const { host } = deps;
  const substrate = host.os === "linux"
    ? new ResidentSubstrate(new LinuxLauncher(deps), deps)
    : undefined;
  const started = new Set<Promise<Started>>();
  const swept = sweepStateFolders(join(dataFolder(), "sandboxes"), clearRemains).then(
    sweepStatuses,
  );

  async function create(request: SandboxRequest, context: ClientContext): Promise<Started> {
    ensureOwnFolder(dataFolder(), "data folder");
    const [offer, spec] = await Promise.all([
      substrate?.offer() ?? NO_SUPPORT,
      resolveSpec(request, context, deps),
    ]);
    const sandbox = await substrate!.createSandbox(spec, chooseLabel(request, offer, deps));
    return { substrate: substrate!, sandbox };
  }

  return Promise.resolve({
    facts: async () => ({ host, ...await substrate?.classes() ?? NO_SUPPORT }),
    start(request, context) {
      const starting = create(request, context).catch((error) => {
        throw error instanceof SandboxRefused ? error : new SandboxRefused(messageOf(error));
      });
      started.add(starting);
      starting.then(({ sandbox }) => sandbox.ended, () => {}).then(() => started.delete(starting));
      return starting;
    },
    async why(request, context, question) {
      const offer = await substrate?.offer() ?? NO_SUPPORT;
      const label = chooseLabel(request, offer, deps);
      const tier = { label, controls: offer.controls[label]!, landlockAbi: host.landlockAbi ?? 0 };
      const { answer } = await import("./explain/why.ts");
      return answer(await resolveSpec(request, context, deps), tier, question);
    },
    async close() {
      await Promise.allSettled(Array.from(started, async (starting) => {
        const { substrate, sandbox } = await starting;
        await substrate.killSandbox(sandbox.ref);
      }));
      await swept;
    },
  });
}
