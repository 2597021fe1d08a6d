import { type ModelServer, RequestError } from "../shared/http/errors.ts";
import type { Adapter } from "../shared/http/retry.ts";
import { serverEvents } from "../shared/http/streams.ts";
import { send, unfinishedError } from "../shared/http/transport.ts";
import { ResponsesReply } from "./responses_reply.ts";
import { responsesRequest } from "./responses_request.ts";

/** OpenAI gives summaries of reasoning only to verified organisations. */
const NO_SUMMARIES = /reasoning[. ]summar/i;

export function responsesAdapter(server: ModelServer, model: string): Adapter {
  const origin = `responses ${server.url} ${model}`;
  let summaries = true;
  return async (request, { signal, emit, progressed }) => {
    const ask = () =>
      send(server, "/responses", responsesRequest(request, { model, origin, summaries }), signal);
    const response = await ask().catch((error: unknown) => {
      if (!(summaries && error instanceof RequestError && NO_SUMMARIES.test(error.message))) {
        throw error;
      }
      summaries = false;
      return ask();
    });
    const reply = new ResponsesReply(emit);
    for await (const data of serverEvents(response)) {
      if (reply.add(data)) progressed();
      if (reply.finished) return reply.completion(request, origin);
    }
    throw unfinishedError(response);
  };
}
