import assert from "node:assert/strict";
import { SandboxRefused } from "../../lib/policy/controls.ts";
import { Conversation } from "../session/journal/conversation.ts";
import { runAgent } from "./loop.ts";
import { recoverCalls } from "./tool_calls.ts";

const call = (name, more) => ({ id: `call-${name}`, name, arguments: "{}", ...more });

/** An agent whose model gives `replies` in turn. `log` holds events, commits and runs in order. */
function agentWith(replies, run = () => ({ text: "ran", isError: false })) {
  const log = [];
  const results = [];
  const stop = new AbortController();
  const conversation = new Conversation();
  const tool = {
    name: "work",
    run: (_args, context) => Promise.resolve(log.push("run")).then(() => run(context, stop)),
    recover: () => Promise.resolve({ text: "kept", isError: false }),
  };
  const agent = {
    model: {
      complete() {
        const { text = "", calls = [], cutOff = false } = replies.shift();
        return Promise.resolve({ message: { role: "assistant", text, calls }, usage: {}, cutOff });
      },
    },
    tools: [tool],
    signal: stop.signal,
    messages: () => conversation.messages,
    commit: () => Promise.resolve(void log.push("commit")),
    emit(event) {
      log.push(event.type);
      if (event.type === "result") results.push(event.result.text);
      conversation.apply({ ...event, ...event.result });
    },
  };
  return { agent, log, results, conversation };
}

Deno.test("a round is committed once, before its first call runs", async () => {
  const { agent, log } = agentWith([{ calls: [call("work"), call("work")] }, { text: "done" }]);
  assert.deepEqual(await runAgent(agent), { text: "done", cutOff: false });
  assert.equal(log.join(" "), "assistant commit call run result call run result assistant");
});

Deno.test("an unknown tool, bad arguments and a throwing tool each get one result", async () => {
  const calls = [call("nope"), call("work", { invalid: "broken JSON" }), call("work")];
  const { agent, log, results } = agentWith([{ calls }, { text: "done" }], () => {
    throw new Error("boom");
  });
  await runAgent(agent);
  assert.match(results[0], /no tool named "nope".*work/);
  assert.deepEqual(results.slice(1), ["broken JSON", "outcome unknown: boom"]);
  assert.equal(log.filter((entry) => entry === "run").length, 1);
});

Deno.test("after a stop the remaining calls get a result and do not run", async () => {
  const { agent, results } = agentWith([{ calls: [call("work"), call("work")] }], (_, stop) => {
    stop.abort();
    return { text: "so far", isError: true };
  });
  await assert.rejects(runAgent(agent), { name: "AbortError" });
  assert.deepEqual(results, ["so far", "Not run: the user stopped."]);
});

Deno.test("a refused sandbox is thrown once every call has its result", async () => {
  const { agent, results } = agentWith([{ calls: [call("work"), call("work")] }], () => {
    throw new SandboxRefused("no hide here");
  });
  await assert.rejects(runAgent(agent), SandboxRefused);
  assert.deepEqual(results, ["Not run: no hide here", "Not run: an earlier call was refused."]);
});

Deno.test("an empty reply is nudged twice, never replayed, and then reported", async () => {
  const { agent, conversation } = agentWith([{}, { text: " \n" }, {}]);
  await assert.rejects(runAgent(agent), /replied with nothing/);
  assert.deepEqual(conversation.messages.map(({ role }) => role), ["user", "user"]);
});

Deno.test("call markup in text runs nothing, and quoted markup is an answer", async () => {
  const markups = [
    '<tool_call>\n{"name": "work", "arguments": {}}\n</tool_call>',
    "Let me look. <function=work></function>",
    '[TOOL_CALLS]work{"a":1}',
    '```json\n{"name": "work", "arguments": {}}\n```',
  ];
  const answer = 'Qwen writes `<tool_call>{"name": "work"}` for a call.';
  for (const text of markups) {
    const { agent, log } = agentWith([{ text }, { text: answer }]);
    assert.equal((await runAgent(agent)).text, answer);
    assert.equal(log.join(" "), "assistant note assistant", text);
  }
});

Deno.test("recovery attaches and never runs", async () => {
  const { agent, log, results } = agentWith([]);
  await recoverCalls([call("work")], agent);
  assert.deepEqual([log, results], [["result"], ["kept"]]);
});
