/** All that the helper does, decided beforehand by pure functions. It arrives as the first frame. */
import type { SelfCommand } from "../../../host/self.ts";
import type { Instruction } from "./bpf.ts";

export interface LandlockGrant {
  readonly path: string;
  readonly rights: number;
  /** Skip it if it does not exist. Any other failure stops the start. */
  readonly optional?: true;
}

export interface LandlockRuleset {
  readonly fileRights: number;
  readonly networkRights: number;
  readonly scopes: number;
  readonly grants: readonly LandlockGrant[];
  readonly ports: readonly { readonly port: number; readonly rights: number }[];
}

export type Mount =
  | {
    readonly kind: "bind";
    readonly target: string;
    readonly source: string;
    readonly writable: boolean;
  }
  | { readonly kind: "link"; readonly target: string; readonly to: string }
  | {
    /** A `tmpfs` only holds other mounts. A `mask` cannot be read. A `pin` cannot be renamed. */
    readonly kind: "tmpfs" | "mask" | "pin" | "scratch" | "proc" | "devpts";
    readonly target: string;
  };

/** `create` is set only where making the mount point leaves nothing among the user's files. */
export type MountStep = Mount & { readonly create: boolean };

export interface RootPlan {
  /** An empty folder on the host, where the root is put together. */
  readonly stage: string;
  /** What all the `scratch` mounts hold between them. */
  readonly scratchBytes: number;
  readonly steps: readonly MountStep[];
}

export interface LimitsPlan {
  /** The cgroup files that the helper writes itself into. */
  readonly join: readonly string[];
  /** A number, by which the sandbox's processes are known after a crash. */
  readonly mark?: string;
}

/** A mount that an engine was asked for, and its source as the host saw it. */
export interface PlannedMount extends Pick<Deno.FileInfo, "dev" | "ino" | "mode"> {
  readonly target: string;
  readonly writable: boolean;
  readonly changedMs: number;
}

export interface ContainerCheck {
  readonly sharesKernel: boolean;
  /** Give the link away, with the CAP_CHOWN that the helper then drops. */
  readonly sealsLink: boolean;
  readonly plannedMs: number;
  readonly mounts: readonly PlannedMount[];
}

export interface HelperPlan {
  readonly limits: LimitsPlan;
  /** Present when the helper is process 1 of new namespaces. */
  readonly root?: RootPlan;
  /** Present when it is process 1 of a container, whose root an engine made. */
  readonly container?: ContainerCheck;
  readonly privateNetwork: boolean;
  readonly landlock?: LandlockRuleset;
  readonly seccomp: readonly Instruction[];
  readonly guest: SelfCommand;
}
