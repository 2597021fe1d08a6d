import {
  type ClassSupport,
  type ExecSession,
  type ExecSpec,
  type OutputSink,
  type Ref,
  type Sandbox,
  SandboxLost,
  type Substrate,
} from "./contract.ts";
import type { Launcher } from "./launcher.ts";
import { ResidentSandbox } from "./resident_sandbox.ts";
import type { SandboxSpec } from "./spec.ts";

/** The substrate contract, written once over any launcher's guests. */
export class ResidentSubstrate implements Substrate {
  readonly name: string;
  readonly #live = new Map<Ref, ResidentSandbox>();

  constructor(private readonly launcher: Launcher) {
    this.name = launcher.name;
  }

  classes(): Promise<ClassSupport> {
    return this.launcher.classes();
  }

  async createSandbox(spec: SandboxSpec): Promise<Sandbox> {
    const sandbox = await ResidentSandbox.start(this.launcher, spec);
    this.#live.set(sandbox.ref, sandbox);
    sandbox.ended.then(() => this.#live.delete(sandbox.ref));
    return sandbox;
  }

  execStream(ref: Ref, spec: ExecSpec, sink: OutputSink): Promise<ExecSession> {
    return Promise.try(() => this.#sandbox(ref).link.spawn(spec, sink));
  }

  async stopSandbox(ref: Ref): Promise<void> {
    await this.#live.get(ref)?.stop();
  }

  async killSandbox(ref: Ref): Promise<void> {
    await this.#live.get(ref)?.kill();
  }

  #sandbox(ref: Ref): ResidentSandbox {
    const sandbox = this.#live.get(ref);
    if (!sandbox) throw new SandboxLost("the sandbox has ended");
    return sandbox;
  }
}
