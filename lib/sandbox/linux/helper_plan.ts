/** All that the helper does, decided beforehand by pure functions. It arrives as the first frame. */
import type { SelfCommand } from "../../host/self.ts";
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

export interface HelperPlan {
  readonly landlock?: LandlockRuleset;
  readonly seccomp: readonly Instruction[];
  readonly guest: SelfCommand;
}
