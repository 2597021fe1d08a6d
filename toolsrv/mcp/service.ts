/** Runs `toolsrv mcp`: one sandbox, from before the first message until stdin ends. */
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { messageOf } from "../../lib/base/errors.ts";
import { settlesWithin } from "../../lib/base/waiting.ts";
import { SIGNAL_EXITS, STOPPING_SIGNALS } from "../../lib/cli/exit_codes.ts";
import { warn } from "../../lib/cli/output.ts";
import { SandboxRefused } from "../../lib/policy/controls.ts";
import { grantedRemotes } from "../../lib/policy/git_grants.ts";
import { hostOf, type SandboxRequest } from "../../lib/policy/policy.ts";
import { GIT_LOGIN_VARIABLES, lentNames, ownValues } from "../../lib/policy/variables.ts";
import { MAX_FILE_BYTES } from "../../lib/protocol/files.ts";
import {
  describeShortfalls,
  otherNotes,
  summarizeSandbox,
} from "../../lib/protocol/report_text.ts";
import { withToolHost } from "../../lib/toolclient/hosts.ts";
import type { SandboxClient } from "../../lib/toolclient/sandbox_client.ts";
import type { ToolHost } from "../../lib/toolclient/tool_host.ts";
import { Calls } from "./calls.ts";
import { toolServer } from "./server.ts";

/** Room for the largest write, with JSON's escapes. */
const MAX_MESSAGE_BYTES = 4 * MAX_FILE_BYTES;
/** The timeout for clean-up, so that an unreachable host cannot keep this process alive. */
const FINISH_MS = 15_000;

/** A transport that reports its own close, since `serveStdio` overwrites `onclose`. */
class EndingTransport extends StdioServerTransport {
  readonly ended = Promise.withResolvers<number>();

  override async close(): Promise<void> {
    await super.close();
    this.ended.resolve(0);
  }
}

async function serveUntilEnd(calls: Calls, instructions: string): Promise<number> {
  const transport = new EndingTransport(undefined, undefined, { maxBufferSize: MAX_MESSAGE_BYTES });
  // The listeners are never removed: a client may send a signal while the sandbox is being ended.
  for (const signal of STOPPING_SIGNALS) {
    Deno.addSignalListener(signal, () => transport.ended.resolve(SIGNAL_EXITS[signal]));
  }
  const server = serveStdio(() => toolServer(calls, instructions), {
    transport,
    onerror: (error) => warn(`toolsrv: ${error.message}`),
  });
  const code = await transport.ended.promise;
  await server.close();
  return code;
}

async function finish(sandbox: SandboxClient, calls: Calls): Promise<void> {
  const finished = (async () => {
    await sandbox.stop();
    await calls.settled();
    await calls.audit();
    await sandbox.discard();
  })().catch((error) => warn(`toolsrv: could not end and check the sandbox: ${messageOf(error)}`));
  if (await settlesWithin(finished, FINISH_MS)) return;
  warn("toolsrv: the host did not confirm the sandbox's end, so its commands may still be running");
}

function refuse(error: unknown): never {
  throw new SandboxRefused(messageOf(error));
}

async function serveOn(host: ToolHost, given: SandboxRequest): Promise<number> {
  const settled = await host.settle(given).catch(refuse);
  // Read once, since a tool could change where a remote leads before the sandbox is rebuilt.
  const remotes = await Promise.all(
    grantedRemotes(given.policy).map(async (
      name,
    ) => [name, await host.findRemote(settled, name).catch(refuse)]),
  );
  const request = {
    ...settled,
    ...remotes.length > 0 && { gitRemotes: Object.fromEntries(remotes) },
  };
  const names = [...lentNames(request.policy), ...request.remote ? [] : GIT_LOGIN_VARIABLES];
  const context = { env: ownValues(names), privatePaths: [] };
  const sandbox = host.sandbox(`mcp-${crypto.randomUUID()}`, request, () => context);
  const { report } = await sandbox.describe().catch(refuse);
  const facts = [summarizeSandbox(report), ...describeShortfalls(report), ...otherNotes(report)];
  for (const fact of facts) warn(`toolsrv: ${fact}`);
  const where = request.remote ? `on the host ${request.remote.host}` : "on this machine";
  const instructions = [
    `These tools run in one sandbox ${where}. The workspace is ${request.cwd}, and relative ` +
    `paths start ${
      request.dir ? `in ${request.dir}` : "there"
    }. HOME is private, and the user's own is hidden. ` +
    "A result says what the sandbox denied; only the user can allow it. " +
    "Pass denials and notices on to the user.",
    ...facts,
    ...report.credentials ?? [],
  ].join("\n");
  const calls = new Calls(sandbox);
  try {
    return await serveUntilEnd(calls, instructions);
  } finally {
    await finish(sandbox, calls);
  }
}

/** Serves MCP on stdio, and returns the exit code. */
export function serveMcp(request: SandboxRequest): Promise<number> {
  return withToolHost(hostOf(request.remote), (host) => serveOn(host, request));
}
