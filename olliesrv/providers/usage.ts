import type { AssistantMessage, ModelRequest, Usage } from "./model.ts";

const CHARACTERS_PER_TOKEN = 4;

function estimateTokens(value: unknown): number {
  return Math.ceil(JSON.stringify(value).length / CHARACTERS_PER_TOKEN);
}

/** For a server that sends no count. */
export function estimateUsage(request: ModelRequest, reply: AssistantMessage): Usage {
  return {
    input: estimateTokens([request.system, request.tools, request.messages]),
    output: estimateTokens([reply.text, reply.calls]),
    estimated: true,
  };
}
