import { messageOf } from "../../lib/base/errors.ts";
import { Turns } from "../../lib/base/mutex.ts";
import {
  type AttachOptions,
  type ExecSession,
  type ExecSpec,
  type OutputSink,
  type Sandbox,
  SandboxLost,
  type Substrate,
  type Terminal,
} from "../../lib/sandbox/contract/sandbox.ts";
import type { SandboxRequest } from "../../lib/policy/policy.ts";
import type { WantedSandbox } from "../../lib/protocol/operations.ts";
import { unlessAborted } from "../../lib/base/waiting.ts";
import { addedHosts } from "./added_hosts.ts";
import type { AuditNotices } from "./audit_notices.ts";

export type StartSandbox = (
  wanted: WantedSandbox,
) => Promise<{ substrate: Substrate; sandbox: Sandbox }>;

/** A sandbox that is up. */
export interface Resident {
  readonly sandbox: Sandbox;
  /** From its report, which is too much work to build for every command. */
  readonly shell: string;
  exec(spec: ExecSpec, sink: OutputSink): Promise<ExecSession>;
  attach(options: AttachOptions, sink: OutputSink): Promise<Terminal>;
  kill(cause: string): Promise<void>;
}

export type UntilThawed = (signal?: AbortSignal) => Promise<Resident>;

interface Tenancy {
  readonly resident: Resident;
  readonly substrate: Substrate;
  /** The request that it serves. */
  request: SandboxRequest;
  /** Present while it is frozen. */
  thawed?: PromiseWithResolvers<void>;
  /** Resolves once it has ended and its last audit is stored. */
  readonly gone: Promise<void>;
  leaving: boolean;
}

const BUSY_PROBE_MS = 5000;
const LOSSES = "its background jobs and temporary files are gone";

/** The place of one key's sandbox: filled on demand, and by one sandbox at a time. */
export class SandboxSlot {
  /** Why the sandbox was replaced, for the next command's answer. */
  readonly notices: string[] = [];
  #tenancy?: Tenancy;
  /** Starts and stops take turns. */
  readonly #turns = new Turns();

  constructor(private readonly start: StartSandbox, private readonly audits: AuditNotices) {}

  get sandbox(): Sandbox | undefined {
    return this.#tenancy?.resident.sandbox;
  }

  get frozen(): boolean {
    return this.#tenancy?.thawed !== undefined && !this.#tenancy.leaving;
  }

  /** A sandbox to look at. A frozen one is kept as it is, so nothing may be started in it. */
  acquire(wanted: WantedSandbox): Promise<Resident> {
    return this.#turns.take(async () => (await this.#fill(wanted)).resident);
  }

  /** A sandbox to act in: not frozen, not stale, and never built for a request that is weaker. */
  async running(wanted: WantedSandbox, signal?: AbortSignal): Promise<Resident> {
    return (await this.reserve(wanted))(signal);
  }

  /** `running` in two steps, for a caller that must know of a sandbox even while it is frozen. */
  async reserve(wanted: WantedSandbox): Promise<UntilThawed> {
    const { resident, thawed } = await this.#turns.take(async () => ({
      ...await this.#fill(wanted),
    }));
    return async (signal) => {
      if (!thawed) return resident;
      await unlessAborted(thawed.promise, signal);
      return await this.running(wanted, signal);
    };
  }

  allow(pattern: string): Promise<void> {
    return this.#turns.take(async () => {
      if (!this.#tenancy?.leaving) await this.sandbox?.allow(pattern);
    });
  }

  freeze(wanted: WantedSandbox): Promise<void> {
    return this.#turns.take(async () => {
      const tenancy = await this.#fill(wanted);
      await tenancy.substrate.freeze(tenancy.resident.sandbox.ref);
      tenancy.thawed ??= Promise.withResolvers();
      tenancy.thawed.promise.catch(() => {});
    });
  }

  /** Whether it was frozen. */
  thaw(): Promise<boolean> {
    return this.#turns.take(async () => {
      const tenancy = this.#tenancy;
      if (!tenancy?.thawed || tenancy.leaving) return false;
      await tenancy.substrate.thaw(tenancy.resident.sandbox.ref);
      tenancy.thawed.resolve();
      tenancy.thawed = undefined;
      return true;
    });
  }

  stop(): Promise<void> {
    return this.#turns.take(() => this.#vacate());
  }

  /** Whether a tool's process may be alive. Silence counts as yes: a wrong no would end a job. */
  async busy(): Promise<boolean> {
    try {
      return await this.sandbox?.busy(AbortSignal.timeout(BUSY_PROBE_MS)) ?? false;
    } catch {
      return this.#tenancy !== undefined;
    }
  }

  /** Stores what an audit finds, after that of a sandbox on its way out. */
  audit(): Promise<void> {
    return this.#turns.take(async () => {
      if (this.#tenancy?.leaving) await this.#tenancy.gone;
      else if (this.sandbox) await this.#audit(this.sandbox);
    });
  }

  async #fill(wanted: WantedSandbox): Promise<Tenancy> {
    const present = this.#tenancy;
    if (present && !present.leaving) {
      if (present.thawed) return present;
      const { sandbox } = present.resident;
      const added = addedHosts(present.request, wanted.request);
      const cause = added ? sandbox.stale() : "its workspace or policy changed";
      if (added && cause === undefined) {
        for (const pattern of added) await sandbox.allow(pattern);
        present.request = wanted.request;
        return present;
      }
      this.notices.push(`the sandbox was rebuilt because ${cause}; ${LOSSES}`);
    }
    await this.#vacate();
    return this.#tenancy = this.#admit(await this.start(wanted), wanted.request);
  }

  async #audit(sandbox: Sandbox): Promise<void> {
    this.audits.add(
      await sandbox.audit().catch((error) => [
        `toolsrv could not check what the tools changed: ${messageOf(error)}`,
      ]),
    );
  }

  #admit(
    { substrate, sandbox }: Awaited<ReturnType<StartSandbox>>,
    request: SandboxRequest,
  ): Tenancy {
    const died = (cause: string): void => {
      if (!tenancy.leaving) {
        this.notices.push(`the sandbox ended (${cause}) and was rebuilt; ${LOSSES}`);
      }
      tenancy.leaving = true;
    };
    const tenancy: Tenancy = {
      substrate,
      request,
      leaving: false,
      resident: {
        sandbox,
        shell: sandbox.report.shell,
        exec: (spec, sink) => substrate.execStream(sandbox.ref, spec, sink),
        attach: (options, sink) => substrate.attach(sandbox.ref, options, sink),
        kill(cause) {
          died(cause);
          return substrate.killSandbox(sandbox.ref);
        },
      },
      gone: sandbox.ended.catch(messageOf).then(async (cause) => {
        died(cause);
        tenancy.thawed?.reject(new SandboxLost(`the sandbox ended while frozen (${cause})`));
        await this.#audit(sandbox);
        this.#tenancy = undefined;
      }),
    };
    return tenancy;
  }

  async #vacate(): Promise<void> {
    const tenancy = this.#tenancy;
    if (!tenancy) return;
    tenancy.leaving = true;
    await tenancy.substrate.stopSandbox(tenancy.resident.sandbox.ref);
    await tenancy.gone;
  }
}
