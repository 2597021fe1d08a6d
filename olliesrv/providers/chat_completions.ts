import { ChatReply } from "./chat_reply.ts";
import { chatRequest, type ChatTarget } from "./chat_request.ts";
import type { Endpoint } from "./failures.ts";
import type { Adapter } from "./retry.ts";
import { serverEvents } from "./server_events.ts";
import { post, unfinished } from "./transport.ts";

export function chatCompletions(endpoint: Endpoint, target: ChatTarget): Adapter {
  return async (request, { signal, emit, progressed }) => {
    const body = chatRequest(request, target);
    const response = await post(endpoint, "/chat/completions", body, signal);
    const reply = new ChatReply(emit);
    let done = false;
    if (/^application\/json/.test(response.headers.get("content-type") ?? "")) {
      reply.add(await response.text());
    } else {
      for await (const data of serverEvents(response)) {
        done = data.trim() === "[DONE]";
        if (done) break;
        if (reply.add(data)) progressed();
      }
    }
    if (done || reply.finished) return reply.completion(request, target.origin);
    throw unfinished(response);
  };
}
