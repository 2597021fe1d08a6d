/** One streamed chunk, for a reply's `events`. */
export const chunk = (delta, finish_reason = null) => ({
  choices: [{ index: 0, delta, finish_reason }],
});

function eventsOf({ text = "", calls = [], stall, promptTokens = 100, cost }, number) {
  const pieces = [
    ...text.split(/(?<= )/).filter(Boolean).map((content) => chunk({ content })),
    ...calls.map(({ name, args = {}, id }, index) =>
      chunk({
        tool_calls: [{
          index,
          id: id ?? `call_${number}_${index}`,
          type: "function",
          function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
        }],
      })
    ),
  ];
  if (stall) return pieces;
  return [
    ...pieces,
    chunk({}, calls.length > 0 ? "tool_calls" : "stop"),
    { choices: [], usage: { prompt_tokens: promptTokens, completion_tokens: 10, cost } },
    "data: [DONE]\n\n",
  ];
}

function respond(reply, number) {
  if (reply instanceof Response) return reply;
  if (typeof reply === "string") return respond({ text: reply }, number);
  const { status, error, headers } = reply;
  if (status) {
    const body = { error: typeof error === "string" ? { message: error } : error };
    return Response.json(body, { status, headers });
  }
  const body = new ReadableStream({
    start(stream) {
      for (const event of [": open\n\n", ...reply.events ?? eventsOf(reply, number)]) {
        const text = typeof event === "string" ? event : `data: ${JSON.stringify(event)}\n\n`;
        stream.enqueue(event instanceof Uint8Array ? event : new TextEncoder().encode(text));
      }
      if (!reply.stall) stream.close();
    },
  });
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

/**
 * A Chat Completions server on loopback that records its requests. `script` is a list of replies,
 * or a function from a request's body and number to one. A reply is one of:
 *
 *     "text"
 *     { text?, calls?: [{ name, args, id? }], stall? }    `stall` leaves the stream open
 *     { events: [chunk or raw text], stall? }
 *     { status, error, headers? }
 *     a Response, or a function of the body that gives a reply, now or later
 */
export function scriptedModel(
  script = [],
  { models = [{ id: "scripted", context_length: 32768 }] } = {},
) {
  const replies = Array.isArray(script) ? [...script] : [];
  const requests = [];
  const listings = [];
  let arrival = Promise.withResolvers();
  const stop = new AbortController();
  const stopped = new Promise((resolve) => {
    stop.signal.onabort = () => resolve({ status: 400, error: "the scripted model has closed" });
  });

  const options = { hostname: "127.0.0.1", port: 0, signal: stop.signal, onListen() {} };
  const server = Deno.serve(options, async (request) => {
    const { pathname } = new URL(request.url);
    const headers = Object.fromEntries(request.headers);
    if (pathname === "/v1/models") {
      listings.push({ headers });
      return Response.json({ object: "list", data: models });
    }
    if (pathname !== "/v1/chat/completions") return respond({ status: 404, error: "no such path" });
    const body = await request.json();
    const number = requests.push({ body, headers }) - 1;
    arrival.resolve();
    arrival = Promise.withResolvers();
    const next = replies.shift() ??
      (Array.isArray(script) ? { status: 400, error: "the script has no reply left" } : script);
    const reply = typeof next === "function" ? next(body, number) : next;
    return respond(await Promise.race([reply, stopped]), number);
  });

  const url = `http://127.0.0.1:${server.addr.port}/v1`;
  const close = () => {
    stop.abort();
    return server.finished;
  };
  return {
    url,
    env: {
      OLLIE_BACKEND: "openai",
      OLLIE_MODEL: "scripted",
      OLLIE_OPENAI_URL: url,
      OLLIE_DETECT_URLS: "off",
    },
    requests,
    listings,
    push: (...more) => void replies.push(...more),
    /** Resolves once `count` requests have come. */
    async requested(count) {
      while (requests.length < count) await arrival.promise;
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
