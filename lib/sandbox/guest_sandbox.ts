import { basename, dirname, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { exists } from "../host/files/probes.ts";
import { ensurePrivateFolder } from "../host/files/private_folder.ts";
import { treeMounts } from "../host/files/tree_mounts.ts";
import { Audit } from "./guards/audit.ts";
import type { Denial, GuestFiles, Sandbox, SandboxReport } from "./contract/sandbox.ts";
import { degraded, SandboxRefused, type Verdicts, withCaveats } from "../policy/controls.ts";
import type { Deps } from "./contract/deps.ts";
import type { Connection } from "../../toolsrv/egress/egress.ts";
import type { Confinement, FileAction } from "./explain/explanation.ts";
import { explainFile, guessFileDenials, guessNetworkDenials } from "./explain/guesses.ts";
import { gitIdentity } from "./git_identity.ts";
import { programNotes } from "./grants/programs.ts";
import { accessTo, writableTrees } from "./grants/rules.ts";
import type { Launch, Launcher } from "./contract/launcher.ts";
import { guestFiles } from "./guest/client/guest_files.ts";
import { GuestLink } from "./guest/client/guest_link.ts";
import { SandboxNetwork } from "../../toolsrv/egress/sandbox_network.ts";
import { createOwnFolders, PathWatch } from "./guards/path_watch.ts";
import { ResidentProcesses } from "./tool_processes.ts";
import { refuseShortfalls } from "../policy/shortfalls.ts";
import type { SandboxSpec } from "./grants/spec.ts";
import { claimStateFolder } from "./state_folder.ts";

const KEPT_STDERR_LENGTH = 1000;

const LEAKING = degraded(
  "a direct connection from inside reached a listener on the host",
  "mend the runtime's network isolation, or acknowledge this with OLLIE_ACK_NETWORK_POLICY=1",
);

async function firstWords(stream: ReadableStream<Uint8Array>): Promise<string> {
  let text = "";
  for await (const chunk of stream) {
    if (text.length < KEPT_STDERR_LENGTH) text += new TextDecoder().decode(chunk);
  }
  return text.slice(0, KEPT_STDERR_LENGTH).trim();
}

/** What exists before the launch. */
interface Groundwork {
  readonly spec: SandboxSpec;
  readonly network: SandboxNetwork;
  readonly watch: PathWatch;
  readonly audit: Audit;
  removeState(): Promise<void>;
}

/** One guest, from its launch until nothing of it is left. */
export class ResidentSandbox implements Sandbox {
  readonly ref: string;
  readonly files: GuestFiles;
  readonly processes: ResidentProcesses;
  readonly ended: Promise<string>;
  readonly #link: GuestLink;
  readonly #killed = Promise.withResolvers<string>();
  #controls: Verdicts;
  #shell = "sh";

  static async start(
    launcher: Launcher,
    label: string,
    spec: SandboxSpec,
    deps: Deps,
  ): Promise<ResidentSandbox> {
    const removeState = claimStateFolder(spec.stateFolder, launcher.name);
    const network = new SandboxNetwork(spec, deps.egress);
    let sandbox: ResidentSandbox;
    try {
      ensurePrivateFolder(dirname(spec.home), "folder of private homes");
      Deno.mkdirSync(spec.home, { recursive: true, mode: 0o700 });
      for (const [path, text] of Object.entries(spec.managedFiles)) {
        Deno.writeTextFileSync(path, text, { mode: 0o444 });
      }
      createOwnFolders(spec.rules);
      const [watch, audit] = [new PathWatch(spec.guarded), new Audit(spec)];
      const launch = await launcher.launch(spec, label, network);
      sandbox = new ResidentSandbox({ spec, network, watch, audit, removeState }, launch);
    } catch (error) {
      network.close();
      await removeState();
      throw error;
    }
    try {
      await sandbox.#startGuest(deps);
      return sandbox;
    } catch (error) {
      await sandbox.kill();
      if (error instanceof SandboxRefused) throw error;
      const said = messageOf(error);
      const cause = sandbox.launch.explainStart?.(said) ?? said;
      throw new SandboxRefused(`${label} did not start, so nothing ran: ${cause}`);
    }
  }

  private constructor(private readonly ground: Groundwork, readonly launch: Launch) {
    const { process, preamble } = launch;
    this.ref = basename(ground.spec.stateFolder);
    this.#controls = withCaveats(launch.controls, ground.spec.caveats);
    this.#link = new GuestLink({ readable: process.stdout, writable: process.stdin });
    if (preamble) this.#link.send(preamble);
    this.files = guestFiles(this.#link);
    this.processes = new ResidentProcesses(this.#link, launch, this.#killed.resolve);
    this.ended = this.#tearDownAtEnd();
  }

  get report(): SandboxReport {
    const { spec, network } = this.ground;
    const drives = spec.deliveries.filter(({ writable }) => writable).map(({ target }) => target);
    const { recordings } = this.processes;
    return {
      class: this.launch.class,
      label: this.launch.label,
      controls: this.#controls,
      workspace: spec.workspace,
      writable: [...writableTrees(spec.rules), ...drives, this.launch.temp],
      network: network.summary,
      shell: this.#shell,
      env: { SHELL: this.#shell, ...this.#environment({}) },
      notes: [
        ...this.launch.notes,
        ...spec.notes,
        ...programNotes(spec, this.#controls),
        ...this.launch.guardsByMount ? spec.mountNotes : [],
        ...recordings ? [`recording to ${recordings}-*.cast`] : [],
      ],
    };
  }

  async busy(signal?: AbortSignal): Promise<boolean> {
    return this.#link.frozen || (await this.#link.request({ op: "busy" }, { signal })).value;
  }

  audit(): Promise<string[]> {
    return Promise.resolve(this.ground.audit.notices());
  }

  stale(): string | undefined {
    const { spec, watch } = this.ground;
    const exposed = treeMounts().find(({ path }) => accessTo(spec.rules, path) !== "none");
    if (exposed) return `olliesrv was mounted at ${exposed.path}`;
    return this.launch.guardsByMount ? watch.change() : undefined;
  }

  allow(pattern: string): Promise<void> {
    return this.ground.network.allow(pattern);
  }

  dial(port: number): Promise<Connection> {
    return this.ground.network.dial(port);
  }

  denials(failure = ""): Denial[] {
    const limits = (this.launch.limitsHit?.(failure) ?? []).map((message) => ({ message }));
    const { network } = this.ground;
    const refused = network.takeDenials();
    const hasProxy = "HTTPS_PROXY" in network.env;
    return [
      ...refused,
      ...limits,
      ...guessFileDenials(this.#confinement, failure),
      ...refused.length > 0 ? [] : guessNetworkDenials(this.#confinement, failure, hasProxy),
    ];
  }

  explainFile(action: FileAction, path: string): string | undefined {
    return explainFile(this.#confinement, action, path);
  }

  get #confinement(): Confinement {
    const { label, guardsByMount: isolated } = this.launch;
    return { spec: this.ground.spec, label, controls: this.#controls, isolated };
  }

  async stop(): Promise<void> {
    await this.processes.terminate().catch(() => {});
    await this.kill();
  }

  async kill(): Promise<void> {
    this.#killed.resolve("toolsrv ended its sandbox");
    await this.ended;
  }

  #environment(secret: Readonly<Record<string, string>>): Record<string, string> {
    const { spec, network } = this.ground;
    return {
      ...this.launch.env ?? spec.env,
      TMPDIR: this.launch.temp,
      ...secret,
      ...network.env,
      ...spec.policy.env?.set,
    };
  }

  async #joinNetwork({ acknowledgesNetworkPolicy }: Deps): Promise<void> {
    const { spec, network } = this.ground;
    if (!this.launch.privateNetwork) return;
    const [leaks] = await Promise.all([network.leaks(this.#link), network.serveInside(this.#link)]);
    if (!leaks) return;
    this.#controls = { ...this.#controls, network: LEAKING };
    if (!acknowledgesNetworkPolicy) {
      refuseShortfalls(this.launch.label, this.#controls, spec.policy);
    }
  }

  async #startGuest(deps: Deps): Promise<void> {
    const { spec, audit } = this.ground;
    const { workspace, home, rules, passed, policy } = spec;
    if (this.launch.guardsByMount && this.#controls.protect.level === "enforced") {
      audit.covered = rules.filter((rule) => rule.restricts && exists(rule.path)).map((r) =>
        r.path
      );
    }
    if (spec.record) this.processes.record(this.ref);
    // Every request is in the pipe by the time that the guest is up. No tool runs before the answers.
    const joined = this.#joinNetwork(deps);
    const started = gitIdentity(workspace, writableTrees(rules)).then((identity) =>
      this.#link.request({
        op: "start",
        settings: {
          workspace,
          env: this.#environment({
            ...policy.network === "open" && spec.proxyVariables,
            ...passed,
          }),
          // Git's second place to look, which leaves ~/.gitconfig to the tools.
          seedFiles: { [join(home, ".config/git/config")]: identity },
          mustRead: spec.deliveries.map(({ target }) => target),
        },
      })
    );
    const [{ value }] = await Promise.all([started, joined]);
    this.#shell = value.shell;
    await this.launch.guestStarted?.();
  }

  async #tearDownAtEnd(): Promise<string> {
    const { process, destroy, explainEnd } = this.launch;
    const stderr = firstWords(process.stderr).then((said) => explainEnd?.(said) ?? said, () => "");
    const fault = await Promise.race([this.#link.broken, this.#killed.promise]);
    this.ground.network.close();
    await destroy();
    const { signal, code } = await process.status;
    const cause = fault ?? `its guest ended (${await stderr || (signal ?? `exit code ${code}`)})`;
    await this.ground.removeState().catch(() => {});
    this.#link.close(cause);
    this.processes.close();
    return cause;
  }
}
