import { VERSION } from "../../lib/host/version.ts";
import { ChatReply } from "./chat_reply.ts";
import { chatRequest, type ChatTarget } from "./chat_request.ts";
import { type Endpoint, Failure, responseFailure } from "./failures.ts";
import { bearerHeader } from "./model_list.ts";
import type { Adapter } from "./retry.ts";
import { serverEvents } from "./server_events.ts";

/** The longest that a timer can be: `retrying` has the real timeouts. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

async function post(endpoint: Endpoint, body: unknown, signal: AbortSignal): Promise<Response> {
  const { OpenAI } = await import("openai");
  // The SDK has no option against reading this, and throws when it is malformed.
  Deno.env.delete("OPENAI_CUSTOM_HEADERS");
  let refusal: Failure | undefined;
  const client = new OpenAI({
    baseURL: endpoint.url,
    apiKey: "replaced below",
    maxRetries: 0,
    timeout: NO_TIMEOUT_MS,
    logLevel: "off",
    // The SDK fills its headers from OPENAI_* variables that were meant for other programs, and
    // keeps only part of an error's body.
    async fetch(url, init) {
      const headers = {
        "content-type": "application/json",
        "user-agent": `ollie/${VERSION}`,
        ...bearerHeader(endpoint),
      };
      const response = await fetch(url, { ...init, headers, signal, redirect: "manual" });
      if (response.ok) return response;
      refusal = await responseFailure(response);
      throw refusal;
    },
  });
  return await client.post("/chat/completions", { body, stream: true }).asResponse()
    .catch((error: unknown) => Promise.reject(refusal ?? error));
}

export function chatCompletions(endpoint: Endpoint, target: ChatTarget): Adapter {
  return async (request, { signal, emit, progressed }) => {
    const response = await post(endpoint, chatRequest(request, target), signal);
    const reply = new ChatReply(emit);
    let done = false;
    const type = response.headers.get("content-type") ?? "";
    if (/^application\/json/.test(type)) {
      reply.add(await response.text());
    } else if (response.body) {
      for await (const data of serverEvents(response.body)) {
        done = data.trim() === "[DONE]";
        if (done) break;
        if (reply.add(data)) progressed();
      }
    }
    if (done || reply.finished) return reply.completion(request, target.origin);
    // Judged only now, since some servers mislabel a good stream.
    throw /^text\/html/i.test(type)
      ? new Failure("a web page, not a model's reply", { status: response.status, webPage: true })
      : new Failure("the reply ended before it was complete");
  };
}
