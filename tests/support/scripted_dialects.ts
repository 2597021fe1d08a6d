import { chunk } from "./scripted_model.ts";

// Each function below turns `{ text, thought, calls: [{ id, name, json }], cut, counted }` into the
// events of one API. As with careless servers, every index is 0 and no stop reason mentions calls.

const sse = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`);

function chat({ text, thought, calls, cut, counted }) {
  const details = [{ type: "reasoning.text", text: thought, signature: "SIGNED" }];
  const usage = {
    prompt_tokens: 100,
    completion_tokens: 10,
    prompt_tokens_details: { cached_tokens: 60 },
  };
  return sse([
    ...thought ? [chunk({ reasoning: thought, reasoning_details: details })] : [],
    chunk({ content: text }),
    ...calls.map(({ id, name, json }) =>
      chunk({ tool_calls: [{ index: 0, id, function: { name, arguments: json } }] })
    ),
    { ...chunk({}, cut ? "length" : "stop"), ...counted && { usage } },
  ]);
}

function messages({ text, thought, calls, cut, counted }) {
  const block = (content_block, ...deltas) => [
    { type: "content_block_start", index: 0, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index: 0, delta })),
    { type: "content_block_stop", index: 0 },
  ];
  const usage = { input_tokens: 40, cache_read_input_tokens: 60, output_tokens: 1 };
  return sse([
    { type: "message_start", message: counted ? { usage } : {} },
    { type: "ping" },
    ...thought
      ? block(
        { type: "thinking", thinking: "", signature: "" },
        { type: "thinking_delta", thinking: thought },
        { type: "signature_delta", signature: "SIGNED" },
      )
      : [],
    ...block({ type: "text", text: "" }, { type: "text_delta", text }),
    ...calls.flatMap(({ id, name, json }) =>
      block(
        { type: "tool_use", id, name, input: {} },
        ...[...json].map((partial_json) => ({ type: "input_json_delta", partial_json })),
      )
    ),
    {
      type: "message_delta",
      delta: { stop_reason: cut ? "max_tokens" : "end_turn" },
      usage: { input_tokens: null, output_tokens: 10 },
    },
    { type: "message_stop" },
  ]);
}

function responses({ text, thought, calls, cut, counted }) {
  const done = (item) => ({ type: "response.output_item.done", output_index: 0, item });
  const usage = {
    input_tokens: 100,
    output_tokens: 10,
    total_tokens: 110,
    input_tokens_details: { cached_tokens: 60 },
  };
  return sse([
    ...thought
      ? [
        { type: "response.reasoning_summary_text.delta", delta: thought },
        done({ type: "reasoning", id: "rs_1", summary: [], encrypted_content: "SIGNED" }),
      ]
      : [],
    { type: "response.output_text.delta", delta: text },
    done({ type: "message", role: "assistant", content: [{ type: "output_text", text }] }),
    ...calls.map(({ id, name, json }) =>
      done({ type: "function_call", call_id: id, name, arguments: json })
    ),
    {
      type: cut ? "response.incomplete" : "response.completed",
      response: { id: "resp_1", error: null, usage: counted ? usage : null },
    },
  ]);
}

function ollama({ text, thought, calls, cut, counted }) {
  const counts = { prompt_eval_count: 100, eval_count: 10 };
  return [
    { message: { thinking: thought && `${thought} SIGNED` } },
    { message: { content: text } },
    ...calls.map(({ id, name, json }) => ({
      message: { tool_calls: [{ id, function: { name, arguments: json } }] },
    })),
    { done: true, done_reason: cut ? "length" : "stop", ...counted && counts },
  ].map((line) => `${JSON.stringify(line)}\n`);
}

const STREAMS = {
  "/v1/chat/completions": chat,
  "/v1/messages": messages,
  "/v1/responses": responses,
  "/api/chat": ollama,
};

/**
 * A server on loopback that speaks all four APIs. A reply is a Response, or an object as above,
 * where `mangle` may rewrite the events and `stall` leaves the stream open. `routes` maps other
 * paths to functions from a request's body to a JSON answer.
 */
export function dialectServer(routes = {}) {
  const replies = [];
  const requests = [];
  const stop = new AbortController();
  const options = { hostname: "127.0.0.1", port: 0, signal: stop.signal, onListen() {} };
  const server = Deno.serve(options, async (request) => {
    const { pathname: path } = new URL(request.url);
    const raw = await request.text();
    const body = raw && JSON.parse(raw);
    if (routes[path]) return Response.json(routes[path](body));
    if (!STREAMS[path]) return new Response("no such path", { status: 404 });
    requests.push({ path, raw, body, headers: Object.fromEntries(request.headers) });
    const reply = replies.shift() ?? {};
    if (reply instanceof Response) return reply;
    const events = STREAMS[path]({ text: "ok", calls: [], counted: true, ...reply });
    const bytes = new TextEncoder().encode((reply.mangle?.(events) ?? events).join(""));
    return new Response(
      new ReadableStream({
        start(stream) {
          stream.enqueue(bytes);
          if (!reply.stall) stream.close();
        },
      }),
    );
  });
  return {
    url: `http://127.0.0.1:${server.addr.port}/v1`,
    requests,
    push: (...more) => void replies.push(...more),
    [Symbol.asyncDispose]() {
      stop.abort();
      return server.finished;
    },
  };
}
