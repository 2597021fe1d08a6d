import * as z from "zod";
import { imagesOf } from "./images.ts";
import type { AssistantMessage, ModelRequest, Usage } from "./model.ts";

const CHARACTERS_PER_TOKEN = 4;
const TOKENS_PER_IMAGE = 1500;

/** A server's count. An odd one counts as none. */
export const tokenCount = z.number().nonnegative().optional().catch(undefined);

function estimateTokens(value: unknown): number {
  return Math.ceil(JSON.stringify(value).length / CHARACTERS_PER_TOKEN);
}

/** For a server that sends no count. */
export function estimateUsage(request: ModelRequest, reply: AssistantMessage): Usage {
  const messages = request.messages.map((message) => ({ ...message, images: undefined }));
  return {
    input: estimateTokens([request.system, request.tools, messages]) +
      imagesOf(request).length * TOKENS_PER_IMAGE,
    output: estimateTokens([reply.text, reply.calls]),
    estimated: true,
  };
}
