/** This host's sandboxes: the way from a request to a running guest. */
import { join } from "node:path";
import { messageOf } from "../host/errors.ts";
import { type HostFacts, probeHost } from "../host/facts.ts";
import { dataFolder } from "../host/paths.ts";
import { ensureOwnFolder } from "../host/private_folder.ts";
import { NO_SUPPORT } from "./class_support.ts";
import type { ClassSupport, Sandbox, Substrate, TargetFacts } from "./contract.ts";
import { SandboxRefused } from "./controls.ts";
import { LinuxLauncher } from "./linux/launcher.ts";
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
  /** Kills them all. */
  close(): Promise<void>;
}

function refuseUndeliverable({ policy, substrate }: SandboxRequest, support: ClassSupport): void {
  const labels = Object.keys(support.controls);
  const wanted = policy.class ?? "CC1";
  if (substrate !== undefined && !labels.some((l) => [l, l.split("/")[0]].includes(substrate))) {
    const cause = support.unavailable[substrate] ?? `this host has ${labels.join(", ") || "none"}`;
    throw new SandboxRefused(`the substrate ${substrate} is not available: ${cause}`);
  }
  if (!support.classes.some((each) => each >= wanted)) {
    const causes = Object.values(support.unavailable).map((cause) => `: ${cause}`).join("");
    throw new SandboxRefused(`this host cannot confine tools at class ${wanted}${causes}`);
  }
  const undeliverable = Object.entries({
    drives: policy.drives?.length,
    files: Object.keys(policy.files ?? {}).length,
    ports: policy.ports?.publish?.length || policy.ports?.reach?.length,
    image: policy.image,
    record: policy.record,
  }).find(([, stated]) => stated);
  if (undeliverable) {
    throw new SandboxRefused(`no substrate here can deliver ${undeliverable[0]}; remove that key`);
  }
}

/** `host` is a parameter so that tests can run the plans of older kernels on this one. */
export function openSandboxes(host: HostFacts = probeHost()): Promise<Sandboxes> {
  const substrate = host.os === "linux"
    ? new ResidentSubstrate(new LinuxLauncher(host))
    : undefined;
  const support = async (): Promise<ClassSupport> => await substrate?.classes() ?? NO_SUPPORT;
  const started = new Set<Promise<Started>>();
  const swept = sweepStateFolders(join(dataFolder(), "sandboxes"));

  async function create(request: SandboxRequest, context: ClientContext): Promise<Started> {
    refuseUndeliverable(request, await support());
    ensureOwnFolder(dataFolder(), "data folder");
    const id = crypto.getRandomValues(new Uint8Array(4)).toHex();
    const sandbox = await substrate!.createSandbox(await resolveSpec(request, context, id));
    return { substrate: substrate!, sandbox };
  }

  return Promise.resolve({
    facts: async () => ({ host, ...await support() }),
    start(request, context) {
      const starting = create(request, context).catch((error) => {
        throw error instanceof SandboxRefused ? error : new SandboxRefused(messageOf(error));
      });
      started.add(starting);
      starting.then(({ sandbox }) => sandbox.ended, () => {}).then(() => started.delete(starting));
      return starting;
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
