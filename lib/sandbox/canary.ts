import { messageOf } from "../host/errors.ts";
import { removeTree } from "../host/remove_tree.ts";
import { NO_SUPPORT } from "./class_support.ts";
import type { ClassSupport, Substrate } from "./contract.ts";
import { CONTROLS } from "./controls.ts";
import type { Deps } from "./deps.ts";
import { resolveSpec } from "./resolve.ts";

/** A substrate's offer, as far as a real sandbox on an empty workspace bears it out. */
export async function runCanary(substrate: Substrate, deps: Deps): Promise<ClassSupport> {
  const offer = await substrate.offer();
  const label = Object.values(offer.resolved)[0];
  if (label === undefined) return offer;
  const scraps: string[] = [];
  try {
    const cwd = Deno.makeTempDirSync({ prefix: "ollie-canary-" });
    scraps.push(cwd);
    const request = { cwd, policy: { accept: CONTROLS, network: "off" as const, record: false } };
    const spec = await resolveSpec(request, { env: {}, privatePaths: [] }, deps);
    scraps.push(spec.home);
    const { ref, report: { controls: { network } } } = await substrate.createSandbox(spec, label);
    await substrate.killSandbox(ref);
    if (!offer.structuralEgress) return offer;
    if (network.level === "enforced") return { ...offer, networkPolicy: true };
    return {
      ...offer,
      structuralEgress: false,
      networkPolicyAcknowledged: deps.acknowledgesNetworkPolicy,
      controls: { ...offer.controls, [label]: { ...offer.controls[label]!, network } },
    };
  } catch (error) {
    const unavailable = {
      ...offer.unavailable,
      [label]: `a trial sandbox failed: ${messageOf(error)}`,
    };
    return { ...NO_SUPPORT, unavailable };
  } finally {
    await Promise.allSettled(scraps.map(removeTree));
  }
}
