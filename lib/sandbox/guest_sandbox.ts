import { basename, dirname, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import type { Socket } from "../base/sockets.ts";
import { ensurePrivateFolder } from "../host/files/private_folder.ts";
import { exists } from "../host/files/probes.ts";
import { treeMounts } from "../host/files/tree_mounts.ts";
import { LOOPBACK } from "../host/loopback.ts";
import { degraded, SandboxRefused, type Verdicts, withCaveats } from "../policy/controls.ts";
import { refuseShortfalls } from "../policy/shortfalls.ts";
import type { Denial, SandboxReport } from "../protocol/reports.ts";
import type {
  OutputSink,
  ProcessSpec,
  Terminal,
  TerminalSpec,
  ToolProcess,
} from "../protocol/streams/process.ts";
import type { SandboxDeps } from "./contract/deps.ts";
import type { Launch, Launcher } from "./contract/launcher.ts";
import { SandboxNetwork } from "./contract/network.ts";
import type { Sandbox } from "./contract/sandbox.ts";
import type { Confinement, FileAction } from "./explain/explanation.ts";
import { explainFile, guessFileDenials, guessNetworkDenials } from "./explain/guesses.ts";
import { gitIdentity } from "./git_identity.ts";
import { programNotes } from "./grants/programs.ts";
import { accessTo, writableTrees } from "./grants/rules.ts";
import { type SandboxSpec, userTrees } from "./grants/spec.ts";
import { Audit } from "./guards/audit.ts";
import { GitMounts } from "./guards/git_mounts.ts";
import { createOwnFolders, PathWatch, watchFolders } from "./guards/path_watch.ts";
import { guestFiles } from "./guest/client/guest_files.ts";
import { GuestLink } from "./guest/client/guest_link.ts";
import type { GuestFiles } from "./guest/files.ts";
import { claimStateFolder } from "./state_folder.ts";
import { ToolProcesses } from "./tool_processes.ts";

const LEAKING = degraded(
  "a direct connection from inside reached a listener on the host",
  "mend the runtime's network isolation, or acknowledge this with OLLIE_ACK_NETWORK_POLICY=1",
);

/** A worktree that the sandbox cannot see looks deleted, and `git gc` would drop its record. */
const KEEP_WORKTREES = "[gc]\n\tworktreePruneExpire = never\n";

/** The resources that are set up before the guest is launched. */
interface Prepared {
  readonly spec: SandboxSpec;
  readonly network: SandboxNetwork;
  readonly watch: PathWatch;
  readonly gitMounts: GitMounts;
  readonly audit: Audit;
  /** Describes the workspace or a granted folder, if it is no longer the one that tools see. */
  lostFolder(): string | undefined;
  removeState(): Promise<void>;
}

/** A sandbox that is run by a guest, from launch to teardown. */
export class GuestSandbox implements Sandbox {
  readonly ref: string;
  readonly files: GuestFiles;
  readonly #processes: ToolProcesses;
  readonly ended: Promise<string>;
  readonly #link: GuestLink;
  readonly #killed = Promise.withResolvers<string>();
  #controls: Verdicts;
  #shell = "sh";
  #ending = false;

  static async start(
    launcher: Launcher,
    label: string,
    spec: SandboxSpec,
    deps: SandboxDeps,
  ): Promise<GuestSandbox> {
    const removeState = claimStateFolder(spec.stateFolder, launcher.name);
    const network = deps.openNetwork(spec);
    let sandbox: GuestSandbox;
    try {
      ensurePrivateFolder(dirname(spec.home), "folder of private homes");
      Deno.mkdirSync(spec.home, { recursive: true, mode: 0o700 });
      for (const [path, text] of Object.entries(spec.managedFiles)) {
        Deno.writeTextFileSync(path, text, { mode: 0o444 });
      }
      createOwnFolders(spec.rules);
      const watches = {
        watch: new PathWatch(spec.guarded),
        gitMounts: new GitMounts(spec),
        audit: new Audit(spec),
        lostFolder: watchFolders([spec.workspace, ...userTrees(spec).map(({ source }) => source)]),
      };
      const launch = await launcher.launch(spec, label, network);
      sandbox = new GuestSandbox({ spec, network, removeState, ...watches }, launch);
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
      const message = messageOf(error);
      const cause = sandbox.launch.explainStart?.(message) ?? message;
      throw new SandboxRefused(`${label} did not start, so nothing ran: ${cause}`);
    }
  }

  private constructor(private readonly prepared: Prepared, readonly launch: Launch) {
    this.ref = basename(prepared.spec.stateFolder);
    this.#controls = withCaveats(launch.controls, prepared.spec.caveats);
    this.#link = new GuestLink(launch.guest);
    this.files = guestFiles(this.#link);
    this.#processes = new ToolProcesses(this.#link, launch, this.#killed.resolve);
    this.ended = this.#tearDownAtEnd();
  }

  get report(): SandboxReport {
    const { spec, network } = this.prepared;
    const drives = spec.deliveries.filter(({ writable }) => writable).map(({ target }) => target);
    const { recordings } = this.#processes;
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

  get spec(): SandboxSpec {
    return this.prepared.spec;
  }

  get shell(): string {
    return this.#shell;
  }

  get frozen(): boolean {
    return this.#link.frozen;
  }

  spawn(spec: ProcessSpec, sink: OutputSink): Promise<ToolProcess> {
    return Promise.try(() => this.#processes.spawn(spec, sink));
  }

  attach(
    { argv = [this.#shell, "-i"], ...spec }: TerminalSpec,
    sink: OutputSink,
  ): Promise<Terminal> {
    return Promise.try(() => this.#processes.attach({ ...spec, argv }, sink));
  }

  freeze(): Promise<void> {
    return this.#processes.setFrozen(true);
  }

  thaw(): Promise<void> {
    return this.#processes.setFrozen(false);
  }

  async busy(signal?: AbortSignal): Promise<boolean> {
    return this.#link.frozen || (await this.#link.request({ op: "busy" }, { signal })).value;
  }

  async hasJobs(): Promise<boolean> {
    return this.#link.frozen || (await this.#link.request({ op: "hasJobs" })).value;
  }

  audit(): Promise<string[]> {
    return Promise.resolve(this.prepared.audit.notices());
  }

  stale(): string | undefined {
    const { spec, watch, lostFolder } = this.prepared;
    const exposed = treeMounts().find(({ path }) => accessTo(spec.rules, path) !== "none");
    if (exposed) return `olliesrv was mounted at ${exposed.path}`;
    return lostFolder() ?? (this.launch.guardsByMount ? watch.change() : undefined);
  }

  async mend(): Promise<void> {
    if (!this.launch.protect || this.#ending) return;
    const paths = this.prepared.gitMounts.takeUncovered();
    if (paths.length > 0) await this.launch.protect(paths);
  }

  allow(pattern: string): Promise<void> {
    return this.prepared.network.allow(pattern);
  }

  dial(port: number): Promise<Socket> {
    return this.prepared.network.dial(port);
  }

  denials(failure = ""): Denial[] {
    const limits = (this.launch.limitsHit?.(failure) ?? []).map((message) => ({ message }));
    const { network } = this.prepared;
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
    return { spec: this.prepared.spec, label, controls: this.#controls, isolated };
  }

  async stop(): Promise<void> {
    await this.#processes.terminate().catch(() => {});
    await this.kill();
  }

  async kill(): Promise<void> {
    this.#killed.resolve("toolsrv ended its sandbox");
    await this.ended;
  }

  #environment(secret: Readonly<Record<string, string>>): Record<string, string> {
    const { spec, network } = this.prepared;
    return {
      ...this.launch.env ?? spec.env,
      TMPDIR: this.launch.temp,
      ...secret,
      ...network.env,
      ...spec.policy.env?.set,
    };
  }

  /** The network canary: true when the guest can connect to a listener of toolsrv's directly. */
  async #reachesHost(): Promise<boolean> {
    using listener = Deno.listen({ hostname: LOOPBACK, port: 0 });
    return (await this.#link.request({ op: "canary", port: listener.addr.port })).value;
  }

  async #joinNetwork({ acknowledgesNetworkPolicy }: SandboxDeps): Promise<void> {
    const { spec, network } = this.prepared;
    if (!this.launch.privateNetwork) return;
    const [leaks] = await Promise.all([this.#reachesHost(), network.serveInside(this.#link)]);
    if (!leaks) return;
    this.#controls = { ...this.#controls, network: LEAKING };
    if (!acknowledgesNetworkPolicy) {
      refuseShortfalls(this.launch.label, this.#controls, spec.policy);
    }
  }

  async #startGuest(deps: SandboxDeps): Promise<void> {
    const { spec, audit } = this.prepared;
    const { workspace, home, rules, passed, policy } = spec;
    if (this.launch.guardsByMount && this.#controls.protect.level === "enforced") {
      audit.covered = rules.filter((rule) => rule.restricts && exists(rule.path)).map((r) =>
        r.path
      );
    }
    if (spec.record) this.#processes.record(this.ref);
    // Both are sent while the guest is still starting. No tool runs until both are answered.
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
          // Git's XDG config path, which leaves ~/.gitconfig free for tools to write.
          seedFiles: { [join(home, ".config/git/config")]: identity + KEEP_WORKTREES },
          mustRead: spec.deliveries.map(({ target }) => target),
        },
      })
    );
    const [{ value }] = await Promise.all([started, joined]);
    this.#shell = value.shell;
    await this.launch.guestStarted?.();
  }

  async #tearDownAtEnd(): Promise<string> {
    const { guest, destroy } = this.launch;
    const fault = await Promise.race([this.#link.broken, this.#killed.promise]);
    this.#ending = true;
    this.prepared.network.close();
    await destroy();
    const cause = fault ?? `its guest ended (${await guest.endCause})`;
    await this.prepared.removeState().catch(() => {});
    this.#link.close(cause);
    this.#processes.close();
    return cause;
  }
}
