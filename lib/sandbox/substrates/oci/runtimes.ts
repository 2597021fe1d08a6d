import type { ConfinementClass } from "../../../policy/controls.ts";

export interface Runtime {
  readonly label: string;
  readonly class: ConfinementClass;
  /** Whose kernel the tools call. */
  readonly kernel: "host" | "gvisor" | "machine";
  /** Its programs, which are also its usual names in Docker. */
  readonly names: readonly string[];
  readonly install: string;
}

export const RUNTIMES: readonly Runtime[] = [
  { label: "oci/runc", class: "CC1", kernel: "host", names: ["runc"], install: "runc" },
  { label: "oci/crun", class: "CC1", kernel: "host", names: ["crun"], install: "crun" },
  {
    label: "oci/runsc",
    class: "CC2",
    kernel: "gvisor",
    names: ["runsc"],
    install: "gVisor (the package runsc)",
  },
  {
    label: "oci/kata",
    class: "CC3",
    kernel: "machine",
    names: ["kata-runtime", "kata"],
    install: "Kata Containers, which needs /dev/kvm",
  },
  {
    label: "oci/krun",
    class: "CC3",
    kernel: "machine",
    names: ["krun"],
    install: "krun (crun with libkrun), which needs /dev/kvm",
  },
];

/** Advice to leave `runtime` for a label of class CC1, which a policy of a higher class refuses. */
export function switchTo(labels: string, runtime: Runtime): string {
  return runtime.class === "CC1" ? `use ${labels}` : `lower the class to CC1 and use ${labels}`;
}
