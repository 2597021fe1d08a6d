import type { ConfinementClass, Control } from "./controls.ts";

/**
 * What an operator stated, checked, and nothing else: the defaults are added on the tool host.
 * Plain JSON, so that it can be journaled and sent. `policy_schema.ts` checks one.
 */
export interface Policy {
  readonly class?: ConfinementClass;
  readonly read?: readonly string[];
  readonly write?: readonly string[];
  readonly protect?: readonly string[];
  readonly hide?: readonly string[];
  readonly network?: "off" | "open" | { readonly allow: readonly string[] };
  readonly ports?: { readonly publish?: readonly number[]; readonly reach?: readonly number[] };
  readonly env?: {
    readonly pass?: readonly string[];
    readonly set?: Readonly<Record<string, string>>;
  };
  /** `memory` and `disk` are in bytes, `cpu` in cores. */
  readonly limits?: {
    readonly memory?: number;
    readonly tasks?: number;
    readonly cpu?: number;
    readonly disk?: number;
  };
  readonly drives?: readonly Drive[];
  readonly files?: Readonly<Record<string, string>>;
  readonly image?: string;
  readonly record?: boolean;
  readonly accept?: readonly Control[];
}

export interface Drive {
  readonly source: string;
  readonly target: string;
  readonly mode: "ro" | "rw";
}

/** A tool host that is reached through ssh. */
export interface SshTarget {
  /** `[USER@]HOST`, or a name from the user's ssh config. */
  readonly host: string;
  /** A shell line that runs toolsrv there, in place of one that is found or sent. */
  readonly toolsrv?: string;
}

/** A sandbox as a client asks for it. It holds no secret, so a journal may keep it. */
export interface SandboxRequest {
  /** The workspace, on the tool host. A relative one starts at the home directory there. */
  readonly cwd: string;
  readonly policy: Policy;
  /** A label such as `linux/landlock`, when the operator named one. */
  readonly substrate?: string;
  /** When set, tools get the login shell's `PATH`, and the client publishes the ports. */
  readonly remote?: SshTarget;
}

/** What a client lends a sandbox. It stays in memory. */
export interface ClientContext {
  /** `PATH`, and the values of the policy's `env.pass`. Absent ones come from toolsrv's own. */
  readonly env: Readonly<Record<string, string>>;
  /** The client's own sockets, token files and folders, which no sandbox may reach. */
  readonly privatePaths: readonly string[];
}
