import type { ModelServer } from "../http/errors.ts";
import type { Adapter } from "../http/retry.ts";
import { serverEvents } from "../http/streams.ts";
import { send, unfinishedError } from "../http/transport.ts";
import { ChatReply } from "./reply.ts";
import { type ChatOptions, chatRequest } from "./request.ts";

export function chatAdapter(server: ModelServer, options: ChatOptions): Adapter {
  return async (request, { signal, emit, progressed }) => {
    const body = chatRequest(request, options);
    const response = await send(server, "/chat/completions", body, signal);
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
    if (done || reply.finished) return reply.completion(request, options.origin);
    throw unfinishedError(response);
  };
}
