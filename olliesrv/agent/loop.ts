import { type Message, type Model, ModelError } from "../providers/model.ts";
import { nudgeFor } from "./nudges.ts";
import { runCalls, type Toolbox } from "./tool_calls.ts";

export interface Agent extends Toolbox {
  readonly model: Model;
  readonly system: string;
  readonly sampling: { readonly maxTokens?: number; readonly temperature?: number };
  /** The conversation, with every event emitted so far in it. */
  messages(): readonly Message[];
  /** Resolves once every event emitted so far would survive a crash. */
  commit(): Promise<void>;
  /** Adds what changed meanwhile to the conversation. No call is open when it is asked. */
  catchUp?(): Promise<void>;
}

export interface Answer {
  readonly text: string;
  /** It hit the token limit. */
  readonly cutOff: boolean;
}

const MAX_NUDGES_IN_A_ROW = 2;

/**
 * Asks the model and runs its calls until it answers. Throws `ModelError`, `SandboxRefused` or the
 * signal's reason, and leaves no call without a result.
 */
export async function runAgent(agent: Agent): Promise<Answer> {
  const { model, system, signal, emit } = agent;
  const tools = agent.tools.map(({ name, description, parameters }) => ({
    name,
    description,
    parameters,
  }));
  let nudges = 0;
  while (true) {
    signal.throwIfAborted();
    await agent.catchUp?.();
    const request = { system, messages: agent.messages(), tools, ...agent.sampling };
    const { message, usage, cutOff } = await model.complete(request, emit, signal);
    const calls = message.calls.map((call) => ({ ...call, id: crypto.randomUUID() }));
    emit({ type: "assistant", message, usage, ids: calls.map(({ id }) => id) });
    if (calls.length > 0) {
      nudges = 0;
      await agent.commit();
      await runCalls(calls, agent);
      continue;
    }
    const nudge = nudgeFor(message.text, tools.map(({ name }) => name));
    if (cutOff || !nudge) return { text: message.text, cutOff };
    if (++nudges > MAX_NUDGES_IN_A_ROW) {
      throw new ModelError(
        "other",
        `the model ${nudge.fault}, and ${MAX_NUDGES_IN_A_ROW} reminders did not help. Choose a ` +
          "model that can call tools, and check the server's chat template (llama-server: --jinja)",
      );
    }
    emit({ type: "note", text: nudge.text });
  }
}
