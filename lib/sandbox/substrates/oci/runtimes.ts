import type { ConfinementClass } from "../../../policy/controls.ts";

export interface Runtime {
  readonly label: string;
  readonly class: ConfinementClass;
  /** The kernel that serves the tools' system calls. "machine" is a virtual machine's. */
  readonly kernel: "host" | "gvisor" | "machine";
  /** The names of the runtime's program, which are also its usual names in Docker. */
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

/** A remedy that names `labels`, of class CC1. From a higher class, it also says to lower that. */
export function switchTo(labels: string, runtime: Runtime): string {
  return runtime.class === "CC1" ? `use ${labels}` : `lower the class to CC1 and use ${labels}`;
}
