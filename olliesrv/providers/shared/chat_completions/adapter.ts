import { ChatReply } from "./reply.ts";
import { chatRequest, type ChatTarget } from "./request.ts";
import type { Endpoint } from "../http/errors.ts";
import type { Adapter } from "../http/retry.ts";
import { serverEvents } from "../http/streams.ts";
import { send, unfinished } from "../http/transport.ts";

export function chatCompletions(endpoint: Endpoint, target: ChatTarget): Adapter {
  return async (request, { signal, emit, progressed }) => {
    const body = chatRequest(request, target);
    const response = await send(endpoint, "/chat/completions", body, signal);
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
