import { warn } from "../../lib/cli/output.ts";
import { messageOf, UserError } from "../../lib/base/errors.ts";
import type { Notifications } from "./notify/notifications.ts";
import { Changes } from "./changes.ts";
import type { History } from "./journal/history.ts";
import type { Journal } from "./journal/journal.ts";
import { LazyRecorder } from "./journal/lazy_writer.ts";
import { ModelAccess } from "./turn/model_access.ts";
import type { Recorder } from "./journal/writer.ts";
import type { JournalRecord, Summary } from "./journal/records.ts";
import type { Sessions } from "./sessions.ts";
import { Relatives } from "./subagents.ts";
import type { ToolHosts } from "./tool_hosts.ts";
import { Turn } from "./turn/turn.ts";
import type { State, TurnSetting } from "./turn/context.ts";
import { Workplace } from "./session_sandbox.ts";

/** What all of a service's sessions share. */
export interface Surroundings {
  readonly hosts: ToolHosts;
  readonly notifications: Notifications;
  readonly privatePaths: readonly string[];
}

/** A journal, and the worker that runs its prompts one at a time. Its body loads on first use. */
export class Session {
  readonly changes = new Changes();
  readonly access = new ModelAccess();
  readonly workplace = new Workplace(this);
  readonly relatives: Relatives;
  readonly surroundings: Surroundings;
  /** Why the journal cannot be read or written. It lasts until the next success. */
  fault: string | undefined;
  readonly #recorder: LazyRecorder;
  #state: State = "idle";
  /** A chore between turns has no number. */
  #running: { turn?: number; stop: AbortController; closing: AbortController } | undefined;
  #endJobsWhenIdle = false;
  #closed = false;

  constructor(
    /** Permanent, unlike the name. */
    readonly id: string,
    readonly journal: Journal,
    summary: Summary,
    sessions: Sessions,
  ) {
    this.#recorder = new LazyRecorder(journal, summary, {
      redact: (text) => this.access.redact(text),
      changed: () => this.changes.announce(),
      unloaded: () => this.workplace.closeServers(),
    });
    this.surroundings = sessions.surroundings;
    this.relatives = new Relatives(this, sessions);
    this.surroundings.notifications.distrust(summary);
    this.workplace.joinHost();
  }

  get summary(): Summary {
    return this.#recorder.summary;
  }

  get state(): State | "damaged" {
    return this.fault !== undefined && !this.#recorder.loaded ? "damaged" : this.#state;
  }

  /** Throws when the journal cannot be loaded or the session is over. */
  get history(): History {
    return this.#load().history;
  }

  get busy(): boolean {
    return this.#running !== undefined;
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Takes up unfinished work, if there is any. */
  resume(): void {
    // Loading resumes too, so it comes before the check for a worker.
    const { hasWork } = this.history;
    if (this.busy) return;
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
      // Never idle in between, or `wait` would answer ahead of a queued prompt.
      if (!this.#closed && recorder.history.hasWork) this.#work();
      else this.#finish();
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
    if (!await this.workplace.stop() && this.history.hadSandbox) {
      throw new UserError("the host does not answer; its jobs end when the link is back");
    }
  }

  async moveTo(cwd: string): Promise<void> {
    this.refuseIfBusy("change cwd");
    await Promise.all([this.workplace.discard(), this.record({ type: "cwd", cwd })]);
  }

  refuseIfBusy(action: string): void {
    if (!this.history.hasWork && !this.busy) return;
    throw new UserError(`cannot ${action} during a turn; read wait first, or write stop to ctl`);
  }

  /** Lets go of the journal and wakes every reader. A running command is left to the tool host. */
  close(): void {
    this.#closed = true;
    this.#recorder.close();
    this.#running?.closing.abort();
    this.workplace.leave();
    this.changes.announce();
  }

  /** Closes the session for good, and ends all that runs for it. */
  async discard(): Promise<void> {
    // Begun before the session leaves its host, which may need the session's loan to connect.
    const discarded = this.workplace.discard();
    this.close();
    this.stop();
    if (!await discarded) this.log("its host does not answer, so its jobs may be left running");
  }

  log(problem: unknown): void {
    warn(`session ${this.summary.name}: ${this.access.redact(messageOf(problem))}`);
  }

  #load(): Recorder {
    if (this.#closed) throw new UserError("the session has ended, or the service is stopping");
    if (this.#recorder.loaded) return this.#recorder.loaded;
    let recorder: Recorder;
    try {
      recorder = this.#recorder.load();
    } catch (error) {
      this.#fail(error);
      throw error;
    }
    this.workplace.joinHost();
    this.fault = undefined;
    this.resume();
    return recorder;
  }

  #begin(recorder: Recorder, turn?: number): TurnSetting {
    const [stop, closing] = [new AbortController(), new AbortController()];
    this.#running = { turn, stop, closing };
    this.#recorder.keep();
    this.#setState("thinking");
    this.workplace.tenancy?.beginTurn();
    return {
      id: this.id,
      recorder,
      workspace: this.workplace.workspace,
      access: this.access,
      family: this.relatives,
      mcpServers: (config) => this.workplace.mcpServers(config),
      stop: stop.signal,
      closing: closing.signal,
      setState: (state) => this.#setState(state),
    };
  }

  #finish(): void {
    this.#running = undefined;
    this.#rest();
    this.#setState("idle");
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
          await this.workplace.stop().catch((error) => this.log(error));
        }
      }
    } catch (error) {
      this.#fail(error);
    }
    this.#finish();
  }

  #rest(): void {
    const history = this.#recorder.loaded?.history;
    if (this.#closed || !history || history.hasWork) return;
    if (history.owedStops.size > 0) return this.workplace.tenancy?.deliverStops();
    this.#recorder.rest();
    if (this.fault !== undefined) this.#recorder.keep();
  }

  #setState(state: State): void {
    this.#state = state;
    this.changes.announce();
  }

  #fail(error: unknown): void {
    // Unloaded, it would pass for damaged.
    this.#recorder.keep();
    if (this.#closed || this.fault === messageOf(error)) return;
    this.fault = messageOf(error);
    this.log(error);
    this.changes.announce();
  }
}
