import { warn } from "../../lib/cli/output.ts";
import { attempt, messageOf, UserError } from "../../lib/host/errors.ts";
import type { ToolHost } from "../../lib/toolclient/tool_host.ts";
import type { Workspace } from "../../lib/toolclient/workspace.ts";
import { McpServers } from "../mcp/servers.ts";
import type { Notifications } from "../notify/notifications.ts";
import { Changes } from "./changes.ts";
import type { History } from "./history.ts";
import type { Journal } from "./journal.ts";
import { ModelAccess } from "./model_access.ts";
import { Recorder } from "./recorder.ts";
import type { JournalRecord, Summary } from "./records.ts";
import { RemoteTenancy } from "./remote_tenancy.ts";
import type { Sessions } from "./sessions.ts";
import { Relatives } from "./subagents.ts";
import type { ToolHosts } from "./tool_hosts.ts";
import { Turn } from "./turn.ts";
import type { State, TurnSetting } from "./turn_setting.ts";

/** What all of a service's sessions share. */
export interface Surroundings {
  readonly hosts: ToolHosts;
  readonly notifications: Notifications;
  readonly privatePaths: readonly string[];
}

const UNLOAD_AFTER_MS = 5 * 60_000;

/** A journal, and the worker that runs its prompts one at a time. Its body loads on first use. */
export class Session {
  readonly changes = new Changes();
  readonly access = new ModelAccess();
  readonly relatives: Relatives;
  readonly surroundings: Surroundings;
  /** Why the journal cannot be read or written. It lasts until the next success. */
  fault: string | undefined;
  #summary: Summary;
  #state: State = "idle";
  #recorder: Recorder | undefined;
  #unloadTimer: ReturnType<typeof setTimeout> | undefined;
  #workspace: Workspace | undefined;
  #tenancy: RemoteTenancy | undefined;
  #servers: { config: string; running: McpServers } | undefined;
  /** A chore between turns has no number. */
  #running: { turn?: number; stop: AbortController; closing: AbortController } | undefined;
  #working = false;
  #endJobsWhenIdle = false;
  #closed = false;

  constructor(
    /** Permanent, unlike the name. */
    readonly id: string,
    readonly journal: Journal,
    summary: Summary,
    sessions: Sessions,
  ) {
    this.#summary = summary;
    this.surroundings = sessions.surroundings;
    this.relatives = new Relatives(this, sessions);
    this.surroundings.notifications.distrust(summary);
    // A host that is malformed fails each use of this session, and not the start of the service.
    attempt(() => this.#joinHost());
  }

  get summary(): Summary {
    return this.#recorder?.history.summary ?? this.#summary;
  }

  get state(): State | "damaged" {
    return this.fault !== undefined && !this.#recorder ? "damaged" : this.#state;
  }

  /** Throws when the journal cannot be loaded or the session is over. */
  get history(): History {
    return this.#load().history;
  }

  get busy(): boolean {
    return this.#working;
  }

  get closed(): boolean {
    return this.#closed;
  }

  get host(): ToolHost {
    this.#joinHost();
    return this.#tenancy?.host ?? this.surroundings.hosts.local;
  }

  get workspace(): Workspace {
    const { history: { request }, host, access, surroundings: { privatePaths } } = this;
    return this.#workspace ??= host.workspace(
      this.id,
      request,
      () =>
        request.remote
          ? { env: access.remoteVariables(request.policy).env, privatePaths: [] }
          : { env: access.sandboxVariables(request.policy), privatePaths },
    );
  }

  /** Takes up unfinished work, if there is any. */
  resume(): void {
    // Loading resumes too, so it comes before the check for a worker.
    const { hasWork } = this.history;
    if (this.#working) return;
    if (hasWork) this.#work();
    else this.#rest();
  }

  /** Resolves once the record is on disk. */
  async record(record: JournalRecord): Promise<void> {
    const recorder = this.#load();
    try {
      recorder.record(record);
      this.fault = undefined;
      this.resume();
      await recorder.sync();
    } catch (error) {
      this.#fail(error);
      throw error;
    }
  }

  /** As `record`, but it does not wait for the disk. */
  jot(record: JournalRecord): void {
    this.#load().record(record);
  }

  /** Puts a line in chat. */
  notify(text: string): void {
    this.jot({ type: "notice", text });
  }

  /** Runs `chore` in place of a turn: `stop` and `wait` work on it, and prompts queue behind it. */
  async betweenTurns(
    action: string,
    chore: (setting: TurnSetting) => Promise<void>,
  ): Promise<void> {
    this.refuseIfBusy(action);
    const recorder = this.#load();
    try {
      await chore(this.#begin(recorder));
      await recorder.sync();
    } finally {
      this.#finish();
      if (!this.#closed) this.resume();
    }
  }

  /** Queues a prompt, and gives its turn's number once it is on disk. */
  async enqueue(text: string): Promise<number> {
    const turn = this.history.nextTurn;
    await this.record({ type: "prompt", turn, text, at: Date.now() });
    return turn;
  }

  /** Takes the oldest queued prompt back. */
  async takeBack(): Promise<string | undefined> {
    const [oldest] = this.history.queue;
    if (oldest) await this.record({ type: "withdrawn", turn: oldest[0] });
    return oldest?.[1];
  }

  stop(): void {
    this.#running?.stop.abort();
  }

  /** Stops or withdraws one turn, and touches no other. */
  async cancel(turn: number): Promise<void> {
    if (this.#running?.turn === turn) this.stop();
    else if (this.history.queue.has(turn)) await this.record({ type: "withdrawn", turn });
  }

  /** Ends the sandbox and its jobs: now, or once no turn needs it. */
  async endJobs(): Promise<void> {
    if (this.history.hasWork) return void (this.#endJobsWhenIdle = true);
    this.#closeServers();
    if (!await this.#confirms(this.workspace.stop()) && this.history.hadSandbox) {
      throw new UserError("the host does not answer; its jobs end when the link is back");
    }
  }

  async moveTo(cwd: string): Promise<void> {
    this.refuseIfBusy("change cwd");
    const old = this.workspace;
    this.#workspace = undefined;
    this.#closeServers();
    await Promise.all([this.record({ type: "cwd", cwd }), this.#confirms(old.discard())]);
  }

  refuseIfBusy(action: string): void {
    if (!this.history.hasWork && !this.#working) return;
    throw new UserError(`cannot ${action} during a turn; read wait first, or write stop to ctl`);
  }

  /** Lets go of the journal and wakes every reader. A running command is left to the tool host. */
  close(): void {
    this.#closed = true;
    this.#recorder?.close();
    this.#running?.closing.abort();
    this.#closeServers();
    clearTimeout(this.#unloadTimer);
    if (this.#tenancy) this.surroundings.hosts.leave(this.#tenancy);
    this.changes.announce();
  }

  /** Closes the session for good, and ends all that runs for it. */
  async discard(): Promise<void> {
    const request = { cwd: this.summary.cwd || "/", policy: {} };
    const workspace = this.#workspace ??
      this.host.workspace(this.id, request, () => ({ env: {}, privatePaths: [] }));
    // Begun before the session leaves its host, which may need the session's loan to connect.
    const discarded = this.#confirms(workspace.discard());
    this.close();
    this.stop();
    if (!await discarded) this.#log("its host does not answer, so its jobs may be left running");
  }

  #joinHost(): void {
    const { remote } = this.summary;
    if (remote) this.#tenancy ??= new RemoteTenancy(this, remote);
  }

  #confirms(work: Promise<void>): Promise<boolean> {
    return this.#tenancy?.confirms(work) ?? work.then(() => true);
  }

  #load(): Recorder {
    if (this.#closed) throw new UserError("the session has ended, or the service is stopping");
    if (this.#recorder) return this.#recorder;
    let partial: History | undefined;
    try {
      this.#recorder = new Recorder(this.journal, {
        redact: (text) => this.access.redact(text),
        changed: () => this.changes.announce(),
      }, (history) => partial = history);
    } catch (error) {
      if (partial && this.#summary.cwd === "") this.#summary = partial.summary;
      this.#fail(error);
      throw error;
    }
    attempt(() => this.#joinHost());
    this.fault = undefined;
    this.resume();
    return this.#recorder;
  }

  #begin(recorder: Recorder, turn?: number): TurnSetting {
    const [stop, closing] = [new AbortController(), new AbortController()];
    this.#working = true;
    this.#running = { turn, stop, closing };
    clearTimeout(this.#unloadTimer);
    this.#setState("thinking");
    this.#tenancy?.beginTurn();
    return {
      id: this.id,
      recorder,
      workspace: this.workspace,
      access: this.access,
      family: this.relatives,
      mcpServers: (config) => this.#serversFor(config),
      stop: stop.signal,
      closing: closing.signal,
      setState: (state) => this.#setState(state),
    };
  }

  #finish(): void {
    this.#running = undefined;
    this.#working = false;
    this.#rest();
    this.#setState("idle");
  }

  #serversFor(table: unknown): McpServers {
    const config = JSON.stringify(table ?? null);
    if (this.#servers?.config !== config) this.#closeServers();
    this.#servers ??= {
      config,
      running: new McpServers(table, this.workspace, () => this.access.lent),
    };
    return this.#servers.running;
  }

  #closeServers(): void {
    this.#servers?.running.close().catch((error) => this.#log(error));
    this.#servers = undefined;
  }

  async #work(): Promise<void> {
    const recorder = this.#load();
    const { history } = recorder;
    const { notifications } = this.surroundings;
    try {
      while (history.hasWork) {
        const [queued] = history.queue;
        const number = history.openTurn ?? queued![0];
        const turn = new Turn(number, this.#begin(recorder, number));
        notifications.distrust(history.request);
        await (history.openTurn === undefined ? turn.run(queued![1]) : turn.recover());
        const redact = (text: string): string => this.access.redact(text);
        if (history.lineage.length === 0) {
          notifications.turnEnded(history.name, history.lastTurn!, redact);
        }
        if (this.#endJobsWhenIdle && !history.hasWork) {
          this.#endJobsWhenIdle = false;
          this.#closeServers();
          await this.#confirms(this.workspace.stop()).catch((error) => this.#log(error));
        }
      }
    } catch (error) {
      this.#fail(error);
    }
    this.#finish();
  }

  /** Leaves a summary as the last line, so that the next start need not load this journal. */
  #rest(): void {
    const recorder = this.#recorder;
    if (this.#closed || !recorder || recorder.history.hasWork) return;
    const { summary, summarized, owedStops } = recorder.history;
    if (owedStops.size > 0) return this.#tenancy?.deliverStops();
    if (!summarized) attempt(() => recorder.record({ type: "summary", ...summary }));
    clearTimeout(this.#unloadTimer);
    this.#unloadTimer = setTimeout(() => {
      if (this.fault !== undefined) return;
      this.#summary = this.summary;
      this.#recorder = undefined;
      this.#closeServers();
    }, UNLOAD_AFTER_MS);
    Deno.unrefTimer(this.#unloadTimer);
  }

  #setState(state: State): void {
    this.#state = state;
    this.changes.announce();
  }

  #fail(error: unknown): void {
    if (this.#closed || this.fault === messageOf(error)) return;
    this.fault = messageOf(error);
    this.#log(error);
    this.changes.announce();
  }

  #log(error: unknown): void {
    warn(`session ${this.summary.name}: ${this.access.redact(messageOf(error))}`);
  }
}
