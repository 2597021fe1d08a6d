import { messageOf } from "../../../lib/base/errors.ts";
import { settlesWithin, unlessAborted } from "../../../lib/base/waiting.ts";
import { SandboxRefused } from "../../../lib/policy/controls.ts";
import {
  describeShortfalls,
  otherNotes,
  summarizeSandbox,
} from "../../../lib/protocol/report_text.ts";
import type { Tool } from "../../../lib/tools/tool.ts";
import { onlyReads, TOOLS } from "../../../lib/tools/tools.ts";
import { configTools } from "../../agent/config/tools.ts";
import type { AgentEvent } from "../../agent/events.ts";
import { LimitReached } from "../../agent/limit_reached.ts";
import { describeEnvironment } from "../../agent/system_prompt.ts";
import { recoverCalls, runCalls, type Toolbox } from "../../agent/tool_calls.ts";
import { JournalError } from "../journal/journal.ts";
import type { TurnResult } from "../journal/records.ts";
import type { JournalWriter } from "../journal/writer.ts";
import { AgentTurn, type Described } from "./agent_turn.ts";
import { closeLate, TurnCheckpoints } from "./checkpoints.ts";
import type { TurnContext } from "./context.ts";

/** How long a stopped turn waits for a remote host's audit. */
const STOPPED_AUDIT_MS = 1500;

/** One turn, from its `start` record to its `end`. Only a failure of the journal is thrown. */
export class Turn {
  readonly #number: number;
  readonly #context: TurnContext;
  readonly #writer: JournalWriter;
  readonly #toolbox: Toolbox;
  /** The tool host keeps these results until the journal has them on disk. */
  readonly #unacknowledged: string[] = [];
  readonly #checkpoints: TurnCheckpoints;
  /** Calls that run together start together. */
  #calledAt: number | undefined;
  #agentTurn: AgentTurn | undefined;
  /** It has a sandbox, and a model if it needs one. */
  #started = false;
  /** The tool host has answered in this turn, or may have before a restart. */
  #reachedHost = false;

  constructor(number: number, context: TurnContext) {
    this.#number = number;
    this.#context = context;
    this.#writer = context.writer;
    this.#checkpoints = new TurnCheckpoints(context);
    const { sandbox, stop } = context;
    this.#toolbox = { tools: TOOLS, sandbox, signal: stop, emit: (event) => this.#take(event) };
  }

  async run(prompt: string): Promise<void> {
    this.#writer.append({ type: "start", turn: this.#number, at: Date.now() });
    const work = prompt.startsWith("!")
      ? this.#runCommand(prompt.slice(1))
      : this.#runAgent(prompt);
    const result = await work.catch((error) => this.#resultOfFailure(error));
    this.#context.closing.throwIfAborted();
    if (result.error) await this.#agentTurn?.tellHooksOf(result.error);
    await this.#checkpoints.close();
    await this.#end(this.#started ? result : { ...result, unstarted: true });
  }

  /** Closes a turn that was cut short. It starts no command and asks no model. */
  async recover(): Promise<void> {
    this.#reachedHost = true;
    const calls = [...this.#writer.history.conversation.openCalls.values()];
    if (calls[0]) this.#showCalling(calls[0].name);
    const known = [...TOOLS, ...this.#context.family.tools(), ...configTools(true).tools];
    const unknown = (): Promise<never> => Promise.reject(new Error("its tool keeps no record"));
    const tools = calls.map(({ name }) =>
      known.find((tool) => tool.name === name) ?? { ...TOOLS[0]!, name, recover: unknown }
    );
    const [result] = await recoverCalls(calls, { ...this.#toolbox, tools });
    await this.#closeCheckpoint();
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

  /** A checkpoint also finds what the tools changed in nested repositories. */
  async #closeCheckpoint(): Promise<void> {
    await closeLate(this.#context).catch((error) => {
      if (error instanceof JournalError) throw error;
      const text = `could not see what the turn changed, in nested repositories too: ${
        messageOf(error)
      }`;
      this.#writer.append({ type: "notice", text });
    });
  }

  async #runCommand(command: string): Promise<TurnResult> {
    await this.#reportSandbox();
    this.#started = true;
    const id = crypto.randomUUID();
    this.#writer.append({ type: "command", id, command });
    await this.#commit();
    const calls = [...this.#writer.history.conversation.openCalls.values()];
    const tools = TOOLS.map((tool) => this.#checkpointed(tool));
    const result = (await runCalls(calls, { ...this.#toolbox, tools })).at(-1)!;
    const reply = result.output ?? result.text;
    if (this.#context.stop.aborted) return { outcome: "stopped", reply };
    if (result.exitCode !== undefined) return { outcome: "done", reply, exitCode: result.exitCode };
    const error = `the command did not finish: ${result.text.trimEnd().split("\n").at(-1)}`;
    return { outcome: "failed", reply, error };
  }

  async #runAgent(prompt: string): Promise<TurnResult> {
    this.#agentTurn = new AgentTurn(this.#context, {
      ...this.#toolbox,
      describe: () => this.#reportSandbox(),
      commit: () => this.#commit(),
      checkpointed: (tool) => this.#checkpointed(tool),
      markStarted: () => void (this.#started = true),
    });
    const { text, cutOff } = await this.#agentTurn.run(prompt);
    if (!cutOff) return { outcome: "done", reply: text };
    const error = "the reply was cut off at the token limit. Ask the model to go on, or raise " +
      "maxTokens in the session's cfg";
    return { outcome: "failed", reply: text, error, limit: "maxTokens" };
  }

  /** Starts the sandbox, so that a refusal comes before any token is spent. */
  async #reportSandbox(): Promise<Described> {
    const { request, toldNotes } = this.#writer.history;
    const { host, report } = await this.#context.sandbox.describe(this.#context.stop);
    this.#reachedHost = true;
    const shortfalls = describeShortfalls(report);
    const summary = summarizeSandbox(report);
    const { withheld = [] } = request.remote
      ? this.#context.access.remoteVariables(request.policy)
      : {};
    const kept = withheld.map((name) =>
      `env.pass: ${name} is a key or describes olliesrv's machine, so its value is not sent`
    );
    // That nothing confines the tools is said at every turn.
    const isDue = (note: string): boolean => report.class === "CC0" || !toldNotes.has(note);
    const notes = [...otherNotes(report), ...kept].filter(isDue);
    this.#writer.append({ type: "sandbox", summary, shortfalls, notes });
    return { report, environment: describeEnvironment(host, report) };
  }

  #checkpointed(tool: Tool): Tool {
    if (onlyReads(tool.name)) return tool;
    const run: Tool["run"] = (args, context) =>
      this.#checkpoints.open().then(() => tool.run(args, context));
    return { ...tool, run };
  }

  #take(event: AgentEvent): void {
    if (event.type === "call") {
      this.#writer.append({ type: "call", id: event.call.id });
      this.#calledAt = performance.now();
      return this.#showCalling(event.call.name);
    }
    if (event.type === "text" || event.type === "reasoning") {
      this.#writer.stream({ type: event.type, text: event.text });
    } else if (event.type === "result") {
      const { text, isError, exitCode, images, change, notices = [], denials = [], keepsRecord } =
        event.result;
      const ms = this.#calledAt === undefined
        ? undefined
        : Math.round(performance.now() - this.#calledAt);
      if (event.result.stopUnconfirmed && this.#writer.history.request.remote) {
        this.#writer.append({ type: "stopOwed", id: event.id });
        const text = "the host has not confirmed the stop, so the command may still be running. " +
          "It is killed when the link is back";
        this.#writer.append({ type: "notice", text });
      }
      this.#writer.append({
        type: "result",
        id: event.id,
        text,
        isError,
        exitCode,
        images,
        ms,
        change,
      });
      for (const text of notices) this.#writer.append({ type: "notice", text });
      for (const { message, allow } of denials) {
        this.#writer.append({ type: "denial", text: message, allow });
      }
      if (!keepsRecord) this.#unacknowledged.push(event.id);
    } else this.#writer.append(event);
    this.#context.setState(event.type === "retry" ? "limitretry" : "thinking");
  }

  #showCalling(name: string): void {
    // The name is the model's, and the state is a line of `cfg` and `idx`.
    this.#context.setState(`calling: ${name.replace(/[^\w.-]/g, "?").slice(0, 64)}`);
  }

  async #commit(): Promise<void> {
    await this.#writer.sync();
    for (const id of this.#unacknowledged.splice(0)) this.#context.sandbox.acknowledge(id);
  }

  #resultOfFailure(error: unknown): TurnResult {
    if (error instanceof JournalError) throw error;
    if (error instanceof SandboxRefused) return { outcome: "refused", error: error.message };
    if (this.#context.stop.aborted) return { outcome: "stopped" };
    return {
      outcome: "failed",
      error: this.#context.access.explain(error, this.#writer.history),
      ...error instanceof LimitReached && { limit: error.limit },
    };
  }

  async #audit(): Promise<void> {
    const notices = await this.#context.sandbox.audit().catch((error) => [
      `could not check what the tools changed that will later run on the host: ${messageOf(error)}`,
    ]);
    for (const text of notices) this.#writer.append({ type: "notice", text });
  }

  /** After a stop, a late answer goes to chat when it comes. The host keeps what is not fetched. */
  async #auditRemote(): Promise<void> {
    if (!this.#reachedHost) return;
    const audited = this.#audit();
    await unlessAborted(audited, this.#context.stop).catch(() => {});
    if (await settlesWithin(audited, STOPPED_AUDIT_MS)) return await audited;
    const text = "the host has yet to say what the tools changed that will later run there";
    this.#writer.append({ type: "notice", text });
  }

  async #end(result: TurnResult): Promise<void> {
    this.#context.closing.throwIfAborted();
    await (this.#writer.history.request.remote ? this.#auditRemote() : this.#audit());
    this.#writer.append({ type: "end", turn: this.#number, ...result, at: Date.now() });
    await this.#commit();
  }
}
