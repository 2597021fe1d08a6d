import type { ConfinementClass } from "./controls.ts";

export const NONE = "none";
export const BROKER_LABEL = "linux/broker";

const LABEL_CLASSES = new Map<string, ConfinementClass>([
  [NONE, "CC0"],
  ["linux/namespaces", "CC1"],
  [BROKER_LABEL, "CC1"],
  ["linux/landlock", "CC1"],
  ["oci/runc", "CC1"],
  ["oci/crun", "CC1"],
  ["darwin/seatbelt", "CC1"],
  ["freebsd/jail", "CC1"],
  ["oci/runsc", "CC2"],
  ["oci/kata", "CC3"],
  ["oci/krun", "CC3"],
]);

export const LABELS: readonly string[] = [...LABEL_CLASSES.keys()];

export const classOf = (label: string): ConfinementClass | undefined => LABEL_CLASSES.get(label);

/** The name of the substrate that a label belongs to. */
export const substrateOf = (label: string): string => label.split("/")[0]!;
