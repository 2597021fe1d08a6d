import { messageOf } from "../../lib/host/errors.ts";
import type {
  ExecSession,
  ExecSpec,
  OutputSink,
  Sandbox,
  Substrate,
} from "../../lib/sandbox/contract.ts";
import type { WantedSandbox } from "../../lib/toolclient/operations.ts";
import type { AuditNotices } from "./audit_notices.ts";

export type StartSandbox = (
  wanted: WantedSandbox,
) => Promise<{ substrate: Substrate; sandbox: Sandbox }>;

/** A sandbox that is up. */
export interface Resident {
  readonly sandbox: Sandbox;
  exec(spec: ExecSpec, sink: OutputSink): Promise<ExecSession>;
  kill(cause: string): Promise<void>;
}

interface Tenancy {
  readonly resident: Resident;
  readonly substrate: Substrate;
  /** The request that it was built for, as JSON. */
  readonly request: string;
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
  #turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly start: StartSandbox, private readonly audits: AuditNotices) {}

  get sandbox(): Sandbox | undefined {
    return this.#tenancy?.resident.sandbox;
  }

  /** Never one that was built for another request, whose policy may be weaker. */
  acquire(wanted: WantedSandbox): Promise<Resident> {
    const request = JSON.stringify(wanted.request);
    return this.#inTurn(async () => {
      const present = this.#tenancy;
      if (present && !present.leaving) {
        const cause = present.request === request
          ? present.resident.sandbox.stale()
          : "its workspace or policy changed";
        if (cause === undefined) return present.resident;
        this.notices.push(`the sandbox was rebuilt because ${cause}; ${LOSSES}`);
      }
      await this.#vacate();
      this.#tenancy = this.#admit(await this.start(wanted), request);
      return this.#tenancy.resident;
    });
  }

  stop(): Promise<void> {
    return this.#inTurn(() => this.#vacate());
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
    return this.#inTurn(async () => {
      if (this.#tenancy?.leaving) await this.#tenancy.gone;
      else if (this.sandbox) await this.#audit(this.sandbox);
    });
  }

  #inTurn<T>(action: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(action);
    this.#turn = result.catch(() => {});
    return result;
  }

  async #audit(sandbox: Sandbox): Promise<void> {
    this.audits.add(
      await sandbox.audit().catch((error) => [
        `toolsrv could not check what the tools changed: ${messageOf(error)}`,
      ]),
    );
  }

  #admit({ substrate, sandbox }: Awaited<ReturnType<StartSandbox>>, request: string): Tenancy {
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
        exec: (spec, sink) => substrate.execStream(sandbox.ref, spec, sink),
        kill(cause) {
          died(cause);
          return substrate.killSandbox(sandbox.ref);
        },
      },
      gone: sandbox.ended.catch(messageOf).then(async (cause) => {
        died(cause);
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
