import { messageOf } from "../../lib/host/errors.ts";
import { SandboxRefused } from "../../lib/sandbox/controls.ts";
import type { SandboxRequest } from "../../lib/sandbox/policy.ts";
import { describeShortfalls, otherNotes, summarizeSandbox } from "../../lib/sandbox/shortfalls.ts";
import { settlesWithin, unlessAborted } from "../../lib/toolclient/waiting.ts";
import type { Workspace } from "../../lib/toolclient/workspace.ts";
import { TOOLS } from "../../lib/tools/tools.ts";
import type { AgentEvent } from "../agent/events.ts";
import { runAgent } from "../agent/loop.ts";
import { describeEnvironment, systemPrompt } from "../agent/system_prompt.ts";
import { recoverCalls, runCalls, type Toolbox } from "../agent/tool_calls.ts";
import { JournalError } from "./journal.ts";
import type { ModelAccess } from "./model_access.ts";
import type { Recorder } from "./recorder.ts";
import type { TurnResult } from "./records.ts";

/** How long a stopped turn waits for a remote host's audit. */
const STOPPED_AUDIT_MS = 1500;

export type State = "idle" | "thinking" | "limitretry" | `calling: ${string}`;

export interface TurnSetting {
  readonly recorder: Recorder;
  readonly workspace: Workspace;
  readonly access: ModelAccess;
  /** The user's stop. It kills a running command. */
  readonly stop: AbortSignal;
  /** The session is closing, as at a shutdown. It ends a model request, and leaves a command alone. */
  readonly closing: AbortSignal;
  setState(state: State): void;
}

/** One turn, from its `start` record to its `end`. Only a failure of the journal is thrown. */
export class Turn {
  readonly #number: number;
  readonly #setting: TurnSetting;
  readonly #recorder: Recorder;
  readonly #toolbox: Toolbox;
  /** The tool host keeps these results until the journal has them on disk. */
  readonly #unacknowledged: string[] = [];
  /** The request whose sandbox was last described. */
  #described: SandboxRequest | undefined;
  /** It has a sandbox, and a model if it needs one. */
  #underWay = false;
  /** The tool host has answered in this turn, or may have before a restart. */
  #reachedHost = false;

  constructor(number: number, setting: TurnSetting) {
    this.#number = number;
    this.#setting = setting;
    this.#recorder = setting.recorder;
    const { workspace, stop } = setting;
    this.#toolbox = { tools: TOOLS, workspace, signal: stop, emit: (event) => this.#take(event) };
  }

  async run(prompt: string): Promise<void> {
    this.#recorder.record({ type: "start", turn: this.#number, at: Date.now() });
    const work = prompt.startsWith("!") ? this.#runCommand(prompt.slice(1)) : this.#runAgent();
    const result = await work.catch((error) => this.#resultOfFailure(error));
    await this.#end(this.#underWay ? result : { ...result, unstarted: true });
  }

  /** Closes a turn that was cut short. It starts no command and asks no model. */
  async recover(): Promise<void> {
    this.#reachedHost = true;
    const calls = [...this.#recorder.history.conversation.openCalls.values()];
    if (calls[0]) this.#showCalling(calls[0].name);
    const [result] = await recoverCalls(calls, this.#toolbox);
    // A user's own command is the whole turn, so its result completes it.
    if (calls[0]?.callId === undefined && result?.exitCode !== undefined) {
      const { output, text, exitCode } = result;
      return await this.#end({ outcome: "done", reply: output ?? text, exitCode });
    }
    await this.#end({
      outcome: "interrupted",
      error: "the turn was interrupted, because olliesrv ended or could not write its journal. " +
        "Nothing was run again; send a prompt to go on",
    });
  }

  async #runCommand(command: string): Promise<TurnResult> {
    await this.#reportSandbox();
    this.#underWay = true;
    const id = crypto.randomUUID();
    this.#recorder.record({ type: "command", id, command });
    await this.#commit();
    const calls = [...this.#recorder.history.conversation.openCalls.values()];
    const result = (await runCalls(calls, this.#toolbox)).at(-1)!;
    const reply = result.output ?? result.text;
    if (this.#setting.stop.aborted) return { outcome: "stopped", reply };
    if (result.exitCode !== undefined) return { outcome: "done", reply, exitCode: result.exitCode };
    const error = `the command did not finish: ${result.text.trimEnd().split("\n").at(-1)}`;
    return { outcome: "failed", reply, error };
  }

  async #runAgent(): Promise<TurnResult> {
    const { history } = this.#recorder;
    const { access, stop, closing } = this.#setting;
    this.#tellEnvironment(await this.#reportSandbox());
    const signal = AbortSignal.any([stop, closing]);
    const model = await access.open(this.#recorder, signal);
    this.#underWay = true;
    const { maxTokens, temperature } = history.settings;
    const { text, cutOff } = await runAgent({
      ...this.#toolbox,
      model: { complete: (request, onEvent) => model.complete(request, onEvent, signal) },
      system: history.system!,
      sampling: { maxTokens, temperature },
      messages: () => history.conversation.messages,
      commit: () => this.#commit(),
      catchUp: async () => {
        if (history.request !== this.#described) this.#tellEnvironment(await this.#reportSandbox());
      },
    });
    if (!cutOff) return { outcome: "done", reply: text };
    const error = "the reply was cut off at the token limit. Ask the model to go on, or raise " +
      "maxTokens in the session's cfg";
    return { outcome: "failed", reply: text, error };
  }

  /** Starts the sandbox, so that a refusal comes before any token is spent. */
  async #reportSandbox(): Promise<string> {
    const { request, toldNotes } = this.#recorder.history;
    this.#described = request;
    const { host, sandbox } = await this.#setting.workspace.describe(this.#setting.stop);
    this.#reachedHost = true;
    const shortfalls = describeShortfalls(sandbox);
    const summary = summarizeSandbox(sandbox);
    const { withheld = [] } = request.remote
      ? this.#setting.access.remoteVariables(request.policy)
      : {};
    const kept = withheld.map((name) =>
      `env.pass: ${name} is a key or describes olliesrv's machine, so its value is not sent`
    );
    // That nothing confines the tools is said at every turn.
    const isDue = (note: string): boolean => sandbox.class === "CC0" || !toldNotes.has(note);
    const notes = [...otherNotes(sandbox), ...kept].filter(isDue);
    this.#recorder.record({ type: "sandbox", summary, shortfalls, notes });
    return describeEnvironment(host, sandbox);
  }

  /** Providers tie caches and signatures to the system prompt, so a change is appended instead. */
  #tellEnvironment(text: string): void {
    const { system, environment } = this.#recorder.history;
    if (system === undefined) {
      this.#recorder.record({ type: "system", text: systemPrompt(text, new Date()) });
    } else if (text === environment) return;
    else this.#recorder.record({ type: "note", text: `Your environment is now:\n${text}` });
    this.#recorder.record({ type: "environment", text });
  }

  #take(event: AgentEvent): void {
    if (event.type === "call") {
      this.#recorder.record({ type: "call", id: event.call.id });
      return this.#showCalling(event.call.name);
    }
    if (event.type === "text" || event.type === "reasoning") {
      this.#recorder.stream({ type: event.type, text: event.text });
    } else if (event.type === "result") {
      const { text, isError, exitCode, notices = [], denials = [], keepsRecord } = event.result;
      if (event.result.stopUnconfirmed && this.#recorder.history.request.remote) {
        this.#recorder.record({ type: "stopOwed", id: event.id });
        const text = "the host has not confirmed the stop, so the command may still be running. " +
          "It is killed when the link is back";
        this.#recorder.record({ type: "notice", text });
      }
      this.#recorder.record({ type: "result", id: event.id, text, isError, exitCode });
      for (const text of notices) this.#recorder.record({ type: "notice", text });
      for (const { message, allow } of denials) {
        this.#recorder.record({ type: "denial", text: message, allow });
      }
      if (!keepsRecord) this.#unacknowledged.push(event.id);
    } else this.#recorder.record(event);
    this.#setting.setState(event.type === "retry" ? "limitretry" : "thinking");
  }

  #showCalling(name: string): void {
    // The name is the model's, and the state is a line of `cfg` and `idx`.
    this.#setting.setState(`calling: ${name.replace(/[^\w.-]/g, "?").slice(0, 64)}`);
  }

  async #commit(): Promise<void> {
    await this.#recorder.sync();
    for (const id of this.#unacknowledged.splice(0)) this.#setting.workspace.acknowledge(id);
  }

  #resultOfFailure(error: unknown): TurnResult {
    if (error instanceof JournalError) throw error;
    if (error instanceof SandboxRefused) return { outcome: "refused", error: error.message };
    if (this.#setting.stop.aborted) return { outcome: "stopped" };
    return {
      outcome: "failed",
      error: this.#setting.access.explain(error, this.#recorder.history),
    };
  }

  async #audit(): Promise<void> {
    const notices = await this.#setting.workspace.audit().catch((error) => [
      `could not check what the tools changed that will later run on the host: ${messageOf(error)}`,
    ]);
    for (const text of notices) this.#recorder.record({ type: "notice", text });
  }

  /** After a stop, a late answer goes to chat when it comes. The host keeps what is not fetched. */
  async #auditRemote(): Promise<void> {
    if (!this.#reachedHost) return;
    const audited = this.#audit();
    await unlessAborted(audited, this.#setting.stop).catch(() => {});
    if (await settlesWithin(audited, STOPPED_AUDIT_MS)) return await audited;
    const text = "the host has yet to say what the tools changed that will later run there";
    this.#recorder.record({ type: "notice", text });
  }

  async #end(result: TurnResult): Promise<void> {
    this.#setting.closing.throwIfAborted();
    await (this.#recorder.history.request.remote ? this.#auditRemote() : this.#audit());
    this.#recorder.record({ type: "end", turn: this.#number, ...result, at: Date.now() });
    await this.#commit();
  }
}
