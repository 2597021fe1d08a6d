import { dirname, join } from "node:path";
import { messageOf } from "../host/errors.ts";
import { ensurePrivateFolder } from "../host/private_folder.ts";
import type { GuestFiles, Sandbox, SandboxReport } from "./contract.ts";
import { SandboxRefused } from "./controls.ts";
import { GitAudit } from "./git_audit.ts";
import { gitIdentity } from "./git_identity.ts";
import { writableTrees } from "./grants/rules.ts";
import type { Launch, Launcher } from "./launcher.ts";
import { guestFiles } from "./link/guest_files.ts";
import { GuestLink } from "./link/guest_link.ts";
import type { SandboxSpec } from "./spec.ts";
import { claimStateFolder } from "./state_folder.ts";

const STOP_GRACE_MS = 1000;
const KEPT_STDERR_LENGTH = 1000;

async function firstWords(stream: ReadableStream<Uint8Array>): Promise<string> {
  let text = "";
  for await (const chunk of stream) {
    if (text.length < KEPT_STDERR_LENGTH) text += new TextDecoder().decode(chunk);
  }
  return text.slice(0, KEPT_STDERR_LENGTH).trim();
}

/** One guest, from its launch until nothing of it is left. */
export class ResidentSandbox implements Sandbox {
  readonly ref: string = crypto.randomUUID();
  readonly link: GuestLink;
  readonly files: GuestFiles;
  readonly ended: Promise<string>;
  readonly #killed = Promise.withResolvers<string>();
  readonly #git: GitAudit;
  #shell = "sh";

  static async start(launcher: Launcher, spec: SandboxSpec): Promise<ResidentSandbox> {
    const removeState = claimStateFolder(spec.stateFolder);
    let sandbox: ResidentSandbox;
    try {
      ensurePrivateFolder(dirname(spec.home), "folder of private homes");
      Deno.mkdirSync(spec.home, { recursive: true, mode: 0o700 });
      sandbox = new ResidentSandbox(spec, await launcher.launch(spec), removeState);
    } catch (error) {
      await removeState();
      throw error;
    }
    try {
      await sandbox.#startGuest();
      return sandbox;
    } catch (error) {
      await sandbox.kill();
      throw new SandboxRefused(
        `${sandbox.launch.label} did not start, so nothing ran: ${messageOf(error)}`,
      );
    }
  }

  private constructor(
    private readonly spec: SandboxSpec,
    readonly launch: Launch,
    removeState: () => Promise<void>,
  ) {
    const { process, preamble } = launch;
    this.link = new GuestLink({ readable: process.stdout, writable: process.stdin });
    if (preamble) this.link.send(preamble);
    this.files = guestFiles(this.link);
    this.#git = new GitAudit(spec.workspace);
    this.ended = this.#tearDownAtEnd(removeState);
  }

  get report(): SandboxReport {
    const { policy, workspace, rules } = this.spec;
    const { label, controls, temp } = this.launch;
    return {
      class: this.launch.class,
      label,
      controls,
      workspace,
      writable: [...writableTrees(rules), temp],
      network: policy.network ?? "off",
      shell: this.#shell,
      env: this.#environment({}),
    };
  }

  async busy(signal?: AbortSignal): Promise<boolean> {
    return (await this.link.request({ op: "busy" }, { signal })).value;
  }

  audit(): Promise<string[]> {
    return Promise.resolve(this.#git.notices(() => false));
  }

  async stop(): Promise<void> {
    const patienceMs = 2 * STOP_GRACE_MS;
    await this.link.request({ op: "terminate", graceMs: STOP_GRACE_MS }, { patienceMs })
      .catch(() => {});
    await this.kill();
  }

  async kill(): Promise<void> {
    this.#killed.resolve("it was stopped");
    await this.ended;
  }

  #environment(passed: Readonly<Record<string, string>>): Record<string, string> {
    return { ...this.spec.env, TMPDIR: this.launch.temp, ...passed, ...this.spec.policy.env?.set };
  }

  async #startGuest(): Promise<void> {
    const { workspace, home, rules, passed } = this.spec;
    const identity = await gitIdentity(workspace, writableTrees(rules));
    const { value } = await this.link.request({
      op: "start",
      settings: {
        workspace,
        env: this.#environment(passed),
        // Git's second place to look, which leaves ~/.gitconfig to the tools.
        seedFiles: { [join(home, ".config/git/config")]: identity },
      },
    });
    this.#shell = value.shell;
  }

  async #tearDownAtEnd(removeState: () => Promise<void>): Promise<string> {
    const { process, destroy } = this.launch;
    const stderr = firstWords(process.stderr).catch(() => "");
    const fault = await Promise.race([this.link.broken, this.#killed.promise]);
    await destroy();
    const { signal, code } = await process.status;
    const cause = fault ?? `its guest ended (${await stderr || (signal ?? `exit code ${code}`)})`;
    await removeState().catch(() => {});
    this.link.close(cause);
    return cause;
  }
}
