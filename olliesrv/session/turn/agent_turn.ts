/** The part of a turn that asks a model. */
import { UserError } from "../../../lib/base/errors.ts";
import type { SandboxReport } from "../../../lib/sandbox/contract/sandbox.ts";
import type { Tool } from "../../../lib/tools/tool.ts";
import { type Answer, runAgent } from "../../agent/loop.ts";
import { systemPrompt } from "../../agent/system_prompt.ts";
import type { Toolbox } from "../../agent/tool_calls.ts";
import { briefing } from "../../agent/config/briefing.ts";
import type { Model } from "../../providers/model.ts";
import { policyDrift } from "../agents.ts";
import { Compactor } from "./compactor.ts";
import { Equipment } from "./agent_setup.ts";
import type { TurnSetting } from "./context.ts";

const MAX_REOPENINGS = 3;

export interface Described {
  readonly sandbox: SandboxReport;
  /** The sandbox and its host, in words for the model. */
  readonly environment: string;
}

/** What the turn around this one does for it. */
export interface Frame extends Omit<Toolbox, "tools"> {
  describe(): Promise<Described>;
  commit(): Promise<void>;
  /** The tool, with the turn's checkpoint taken before it first acts. */
  checkpointed(tool: Tool): Tool;
  /** It has a sandbox and a model. */
  underWay(): void;
}

/** The session's model, which checks the cost cap before each request. */
async function meteredModel(
  { id, access, recorder, family, stop, closing }: TurnSetting,
): Promise<Model> {
  const signal = AbortSignal.any([stop, closing]);
  const model = await access.open(recorder, signal);
  return {
    async complete(request, onEvent) {
      family.checkBudget();
      const { settings: { contextSize }, conversation: { compactedReplies } } = recorder.history;
      const full = { ...request, cacheKey: id, contextSize, compactedReplies };
      const completion = await model.complete(full, onEvent, signal);
      family.charge(completion.usage);
      return completion;
    },
  };
}

function equip({ recorder, stop, closing }: TurnSetting, sandbox: SandboxReport): Equipment {
  const writable = recorder.history.request.remote ? [] : sandbox.writable;
  return new Equipment({ recorder, signal: AbortSignal.any([stop, closing]), writable });
}

/** Compacts between turns. */
export async function compactNow(setting: TurnSetting): Promise<void> {
  const { sandbox } = await setting.workspace.describe(setting.stop);
  await new Compactor(setting, await meteredModel(setting), equip(setting, sandbox)).compact();
}

export class AgentTurn {
  #equipment!: Equipment;
  #reopenings = 0;

  constructor(private readonly setting: TurnSetting, private readonly frame: Frame) {}

  async run(prompt: string): Promise<Answer> {
    const { setting, frame } = this;
    const { recorder, workspace, family, stop } = setting;
    const { history } = recorder;
    let { request } = history;
    const { sandbox, environment } = await frame.describe();
    const equipment = this.#equipment = equip(setting, sandbox);
    const { agent } = equipment;
    const [model, brief] = await Promise.all([
      meteredModel(setting),
      briefing(workspace, sandbox, stop),
    ]);
    frame.underWay();
    equipment.report([...brief.problems, ...await policyDrift(agent, request.policy)]);
    const tools = await equipment.tools(
      setting.mcpServers(agent.mcpServers),
      family.tools(),
      brief.hasSkills,
    );
    if (history.system === undefined) await this.#begin(environment, brief.text);
    this.#tell("environment", environment);
    this.#tell("briefing", brief.text);
    const { added, blocked } = await equipment.hook("preTurn", { prompt });
    if (blocked !== undefined) {
      recorder.record({ type: "retracted" });
      throw new UserError(`a preTurn hook blocked the prompt: ${blocked}`);
    }
    if (added) recorder.record({ type: "note", text: added });

    const compactor = new Compactor(setting, model, equipment);
    const { maxTokens = agent.maxTokens, temperature = agent.temperature } = history.settings;
    return await runAgent({
      ...frame,
      tools: tools.map(frame.checkpointed),
      model,
      system: history.system!,
      sampling: { maxTokens, temperature },
      maxSteps: history.settings.maxSteps ?? agent.maxSteps,
      messages: () => history.conversation.messages,
      catchUp: async () => {
        if (history.request !== request) {
          request = history.request;
          this.#tell("environment", (await frame.describe()).environment);
        }
        await compactor.compactIfDue();
        if (history.steering.length > 0) recorder.record({ type: "steered" });
      },
      compact: () => compactor.compact(true),
      reopens: (reply) => this.#reopens(reply),
    });
  }

  async tellHooksOf(error: string): Promise<void> {
    const outcome = await this.#equipment?.hook("turnError", { error });
    const text = outcome?.blocked ?? outcome?.added;
    if (text) this.setting.recorder.record({ type: "notice", text });
  }

  async #begin(environment: string, brief: string): Promise<void> {
    const { recorder } = this.setting;
    const { added, blocked } = await this.#equipment.hook("agentSpawn");
    if (blocked !== undefined) {
      throw new UserError(`an agentSpawn hook blocked the agent: ${blocked}`);
    }
    const extras = [this.#equipment.agent.prompt ?? "", brief, added];
    recorder.record({ type: "system", text: systemPrompt(environment, new Date(), extras) });
    recorder.record({ type: "environment", text: environment });
    recorder.record({ type: "briefing", text: brief });
  }

  /** Providers tie caches and signatures to the system prompt, so a change is appended instead. */
  #tell(type: "environment" | "briefing", text: string): void {
    const { recorder } = this.setting;
    if (text === (recorder.history[type] ?? "")) return;
    const title = type === "environment"
      ? "Your environment is now"
      : "Your instructions and skills are now";
    recorder.record({ type: "note", text: `${title}:\n${text || "none"}` });
    recorder.record({ type, text });
  }

  async #reopens(reply: string): Promise<boolean> {
    const { recorder } = this.setting;
    const isSteered = (): boolean => recorder.history.steering.length > 0;
    if (isSteered()) return true;
    const { added, blocked } = await this.#equipment.hook("postTurn", { reply });
    if (added) recorder.record({ type: "notice", text: added });
    if (blocked === undefined) return isSteered();
    if (++this.#reopenings > MAX_REOPENINGS) {
      throw new UserError(
        `a postTurn hook still objects after ${MAX_REOPENINGS} more tries: ${blocked}`,
      );
    }
    recorder.record({ type: "note", text: `A check of your work failed:\n${blocked}` });
    return true;
  }
}
