import { isAbsolute } from "node:path";
import * as acp from "@agentclientprotocol/sdk";
import { ConnectionLost } from "../../../lib/9p/errors.ts";
import { ignore, UsageError } from "../../../lib/base/errors.ts";
import { VERSION } from "../../../lib/base/version.ts";
import { type ClientFlags, connect } from "../../client/connect.ts";
import { plainMessage } from "../../client/errors.ts";
import { prepareSession, type SessionFlags, targetOf } from "../../client/prepare_session.ts";
import { loadNotices, unusedNotices } from "./notices.ts";
import { COMMANDS } from "./prompt_text.ts";
import { Thread } from "./thread.ts";

const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;

/** Puts a failure's cause in the error's message. The SDK puts it in `data`, which editors hide. */
function explained<Context, Result>(handle: (context: Context) => Promise<Result>) {
  return (context: Context): Promise<Result> =>
    handle(context).catch((error) => {
      throw new acp.RequestError(
        error instanceof UsageError ? INVALID_PARAMS : INTERNAL_ERROR,
        error instanceof ConnectionLost
          ? "lost the connection to olliesrv, which keeps the session; send a prompt to go on"
          : plainMessage(error),
      );
    });
}

/** The first unused of `name`, `name-2`, …, since an editor reuses its flags for each session. */
function freeName(name: string, index: string): string {
  const taken = new Set(index.split("\n").map((line) => line.split("\t")[0]));
  let free = name;
  for (let count = 2; taken.has(free); count++) free = `${name}-${count}`;
  return free;
}

/** Serves version 1 of the Agent Client Protocol on stdio, until the editor disconnects. */
export async function serveEditor(flags: SessionFlags & ClientFlags): Promise<void> {
  const threads = new Map<string, Thread>();

  function targetFor(project: string) {
    if (isAbsolute(project)) return targetOf(flags, project);
    throw new UsageError(`cwd ${JSON.stringify(project)} is relative; send an absolute path`);
  }

  async function open(name: string, project: string, editor: acp.AgentContext): Promise<Thread> {
    await threads.get(name)?.close();
    const thread = await Thread.open({ name, project, editor, flags });
    threads.set(name, thread);
    return thread;
  }

  /** Deferred until after the response, since editors drop updates for an unknown session. */
  function announceCommands(thread: Thread): void {
    const update = { sessionUpdate: "available_commands_update" as const };
    setTimeout(() => thread.send({ ...update, availableCommands: COMMANDS }).catch(ignore));
  }

  const agent = acp.agent({ name: "olliesrv" })
    .onRequest("initialize", () => ({
      protocolVersion: acp.PROTOCOL_VERSION,
      agentInfo: { name: "olliesrv", title: "Ollie", version: VERSION },
      agentCapabilities: { loadSession: true, promptCapabilities: { embeddedContext: true } },
      authMethods: [],
    }))
    .onRequest(
      "session/new",
      explained(async ({ params, client: editor }) => {
        const target = await targetFor(params.cwd);
        await using client = await connect(flags);
        const name = flags.name && freeName(flags.name, await client.readText("s/idx"));
        const sessionId = await prepareSession(client, target, { ...flags, name });
        const thread = await open(sessionId, params.cwd, editor);
        thread.queueNotices(unusedNotices(params));
        announceCommands(thread);
        return { sessionId };
      }),
    )
    .onRequest(
      "session/load",
      explained(async ({ params, client: editor }) => {
        const wanted = await targetFor(params.cwd);
        const thread = await open(params.sessionId, params.cwd, editor);
        await thread.replay();
        thread.queueNotices([...unusedNotices(params), ...loadNotices(thread.request, wanted)]);
        announceCommands(thread);
        return {};
      }),
    )
    .onRequest(
      "session/prompt",
      explained(async ({ params: { sessionId, prompt }, signal }) => {
        const thread = threads.get(sessionId);
        if (!thread) throw new UsageError(`session ${sessionId} is not open; load it, or make one`);
        // The signal also aborts when the editor disconnects, which must not cancel the turn.
        signal.addEventListener("abort", () => {
          queueMicrotask(() => connection.signal.aborted || thread.cancel());
        });
        return { stopReason: await thread.prompt(prompt) };
      }),
    )
    .onNotification("session/cancel", ({ params }) => threads.get(params.sessionId)?.cancel());

  const connection: acp.AgentConnection = agent.connect(
    acp.ndJsonStream(Deno.stdout.writable, Deno.stdin.readable),
  );
  await connection.closed;
}
