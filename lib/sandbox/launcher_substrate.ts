import { setTimeout as delay } from "node:timers/promises";
import type { Policy } from "../policy/policy.ts";
import { SandboxLost } from "../protocol/errors.ts";
import type { ClassSupport } from "../protocol/reports.ts";
import type {
  OutputSink,
  ProcessSpec,
  Terminal,
  TerminalSpec,
  ToolProcess,
} from "../protocol/streams/process.ts";
import { runCanary } from "./canary.ts";
import type { SandboxDeps } from "./contract/deps.ts";
import type { Launcher } from "./contract/launcher.ts";
import type { Ref, Sandbox } from "./contract/sandbox.ts";
import type { ExecId, Status, Substrate, SubstrateQuery } from "./contract/substrate.ts";
import type { SandboxSpec } from "./grants/spec.ts";
import { GuestSandbox } from "./guest_sandbox.ts";
import { storeMain } from "./main_status.ts";

const WAIT_POLL_MS = 50;

/** Implements `Substrate` for any `Launcher`. */
export class LauncherSubstrate implements Substrate {
  readonly name: string;
  readonly #live = new Map<Ref, Sandbox>();
  readonly #withMain = new Set<Ref>();
  /** Main processes whose exit is not on disk: a slow sink delays it, or the write failed. */
  readonly #unstored = new Map<Ref, { readonly id: ExecId; readonly status: Status }>();
  #classes: Promise<ClassSupport> | undefined;

  constructor(private readonly launcher: Launcher, private readonly deps: SandboxDeps) {
    this.name = launcher.name;
  }

  offer(want?: SubstrateQuery): Promise<ClassSupport> {
    return this.launcher.offer(want);
  }

  headStart(policy: Policy): AsyncDisposable | undefined {
    return this.launcher.headStart?.(policy);
  }

  probeAgain(): void {
    this.launcher.probeAgain?.();
    this.#classes = undefined;
  }

  async sweep(stateFolder: string): Promise<void> {
    await this.launcher.sweep?.(stateFolder);
  }

  classes(): Promise<ClassSupport> {
    return this.#classes ??= runCanary(this, this.deps);
  }

  async createSandbox(spec: SandboxSpec, label: string): Promise<Sandbox> {
    const sandbox = await GuestSandbox.start(this.launcher, label, spec, this.deps);
    this.#live.set(sandbox.ref, sandbox);
    sandbox.ended.then(() => {
      this.#live.delete(sandbox.ref);
      this.#withMain.delete(sandbox.ref);
    });
    return sandbox;
  }

  async exec(ref: Ref, spec: ProcessSpec, sink: OutputSink = () => {}): Promise<ExecId> {
    const sandbox = this.#sandbox(ref);
    if (this.#withMain.has(ref)) throw new Error("the sandbox has had its main process already");
    const id = crypto.randomUUID();
    storeMain(ref, id);
    this.#withMain.add(ref);
    const { exited } = await sandbox.spawn(spec, sink);
    this.#unstored.set(ref, { id, status: { state: "running" } });
    exited.then((code) => {
      this.#unstored.set(ref, { id, status: { state: "exited", code } });
      storeMain(ref, id, code);
    }, () => {}).then(() => this.#unstored.delete(ref), () => {});
    return id;
  }

  async wait(ref: Ref, signal?: AbortSignal): Promise<number> {
    for (;;) {
      const status = await this.status(ref);
      if (status.state === "exited") return status.code;
      if (status.state === "lost") throw new SandboxLost("the main process's outcome is unknown");
      // Poll, since another toolsrv may own the sandbox, and then only the stored status changes.
      await delay(WAIT_POLL_MS, undefined, { signal });
    }
  }

  async execStream(ref: Ref, spec: ProcessSpec, sink: OutputSink): Promise<ToolProcess> {
    return await this.#sandbox(ref).spawn(spec, sink);
  }

  async attach(ref: Ref, spec: TerminalSpec, sink: OutputSink): Promise<Terminal> {
    return await this.#sandbox(ref).attach(spec, sink);
  }

  status(ref: Ref): Promise<Status> {
    return this.agentStatus(ref);
  }

  async agentStatus(ref: Ref, exec?: ExecId): Promise<Status> {
    const { storedStatus } = await import("./stored_status.ts");
    const main = this.#unstored.get(ref);
    const stored = main && (exec ?? main.id) === main.id ? main.status : storedStatus(ref, exec);
    const frozen = stored.state === "running" && this.#live.get(ref)?.frozen;
    return frozen ? { state: "frozen" } : stored;
  }

  async freeze(ref: Ref): Promise<void> {
    await this.#sandbox(ref).freeze();
  }

  async thaw(ref: Ref): Promise<void> {
    await this.#sandbox(ref).thaw();
  }

  async stopSandbox(ref: Ref): Promise<void> {
    await this.#live.get(ref)?.stop();
  }

  async killSandbox(ref: Ref): Promise<void> {
    await this.#live.get(ref)?.kill();
  }

  #sandbox(ref: Ref): Sandbox {
    const sandbox = this.#live.get(ref);
    if (!sandbox) throw new SandboxLost("the sandbox has ended");
    return sandbox;
  }
}
