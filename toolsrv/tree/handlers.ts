import { homedir } from "node:os";
import { setImmediate } from "node:timers";
import { NO_BYTES } from "../../lib/base/bytes.ts";
import { messageOf, UserError } from "../../lib/base/errors.ts";
import type { Frame } from "../../lib/base/frames.ts";
import { parseOrThrow } from "../../lib/base/schemas.ts";
import { VERSION } from "../../lib/base/version.ts";
import { instructionsAbove } from "../../lib/host/files/instruction_files.ts";
import {
  type Answer,
  type Args,
  type OperationName,
  OPERATIONS,
  requestSchema,
  type WithBody,
} from "../../lib/protocol/operations.ts";
import type { HostFacts, HostReport } from "../../lib/protocol/reports.ts";
import { policyPath } from "../../lib/sandbox/grants/named_paths.ts";
import { probeHost } from "../../lib/sandbox/host_facts.ts";
import type { Sandboxes } from "../../lib/sandbox/sandboxes.ts";
import { explainFailure } from "../execs/file_errors.ts";
import type { ToolSessions } from "../execs/tool_sessions.ts";

export interface Services {
  readonly sessions: ToolSessions;
  facts(): Promise<HostReport>;
  readonly why: Sandboxes["why"];
}

interface Call extends Services {
  readonly body: Uint8Array;
  /** Aborts when the client stops waiting for the answer. The work itself continues. */
  readonly signal: AbortSignal;
}

type Handler<Name extends OperationName> = (args: Args<Name>, call: Call) => Promise<Answer<Name>>;

let hostFacts: HostFacts | undefined;

const plain = <T>(result: T): WithBody<T> => ({ result, body: NO_BYTES });
const nothing = (): WithBody<null> => plain(null);

async function checkFolder(path: string): Promise<void> {
  const fault = await Deno.stat(policyPath(path, homedir())).then(
    (info) => info.isDirectory ? undefined : "is not a folder",
    (error) =>
      error instanceof Deno.errors.NotFound
        ? "does not exist"
        : `cannot be reached (${messageOf(error)})`,
  );
  if (fault) throw new UserError(`the workspace ${path} ${fault}; set cwd to an existing folder`);
}

const HANDLERS: { readonly [Name in OperationName]: Handler<Name> } = {
  facts: (_, { facts }) => facts().then(plain),
  checkFolder: ({ path }) => checkFolder(path).then(nothing),
  describe: ({ key, sandbox: wanted }, { sessions }) =>
    sessions.use(key, async (session) => {
      const sandbox = await session.slot.acquire(wanted);
      const above = instructionsAbove(sandbox.report.workspace);
      const report = { ...sandbox.report, ...above.length > 0 && { instructionsAbove: above } };
      return plain({ host: hostFacts ??= probeHost(), sandbox: report });
    }),
  exec: (args, { sessions, signal }) =>
    sessions.use(args.key, (session) => session.exec(args, signal)),
  progress: async ({ key, id, window }, { sessions, signal }) =>
    await sessions.use(key, (session) => session.progress(id, window, signal)) ?? nothing(),
  kill: ({ key, id }, { sessions }) =>
    sessions.use(key, (session) => session.kill(id)).then(nothing),
  read: ({ key, sandbox: wanted, path, offset, length }, { sessions, signal }) =>
    sessions.use(key, async (session) => {
      const sandbox = await session.slot.running(wanted, signal);
      const reading = sandbox.files.read(path, offset, length, signal);
      const { data, size } = await explainFailure(sandbox, "read", path, reading);
      return { result: { size }, body: data };
    }),
  write: (args, { sessions, body, signal }) =>
    sessions.use(args.key, (session) => session.write(args, body, signal)).then(plain),
  outcome: ({ key, id }, { sessions, signal }) =>
    sessions.use(key, (session) => session.outcome(id, signal)).then(plain),
  audit: ({ key }, { sessions }) => sessions.use(key, (session) => session.audit()).then(plain),
  checkpoint: ({ key, sandbox }, { sessions, signal }) =>
    sessions.use(
      key,
      async (session) => {
        const checkpoints = await session.checkpoints();
        const running = await session.slot.running(sandbox, signal);
        return plain(await checkpoints.take(running, sandbox.request.policy, signal));
      },
    ),
  diff: ({ key, before, after }, { sessions }) =>
    sessions.use(key, async (session) => {
      const text = await (await session.checkpoints()).diff(before, after);
      return { result: null, body: new TextEncoder().encode(text) };
    }),
  restore: ({ key, sandbox, before, after }, { sessions }) =>
    sessions.use(
      key,
      async (session) => {
        const checkpoints = await session.checkpoints();
        if (session.slot.frozen) {
          throw new UserError("the sandbox is frozen; thaw it, and try again");
        }
        return plain(await checkpoints.restore(await session.slot.running(sandbox), before, after));
      },
    ),
  allow: ({ key, pattern }, { sessions }) =>
    sessions.use(key, ({ slot }) => slot.allow(pattern)).then(nothing),
  denials: ({ key, failure }, { sessions }) =>
    sessions.use(key, ({ slot }) => slot.sandbox?.denials(failure) ?? []).then(plain),
  why: ({ sandbox: { request, context }, question }, { why }) =>
    why(request, context, question).then(plain),
  freeze: ({ key, sandbox }, { sessions }) =>
    sessions.use(key, ({ slot }) => slot.freeze(sandbox)).then(nothing),
  thaw: ({ key }, { sessions }) =>
    sessions.use(key, async ({ slot }) => plain(await slot.thaw() ? null : false as const)),
  stop: ({ key }, { sessions }) => sessions.use(key, (session) => session.stop()).then(nothing),
  discard: ({ key }, { sessions }) =>
    sessions.use(key, (session) => session.discard()).then(nothing),
  ping: () => Promise.resolve(nothing()),
};

function isOperation(op: string): op is OperationName {
  return Object.hasOwn(OPERATIONS, op);
}

function perform<Name extends OperationName>(
  op: Name,
  args: unknown,
  call: Call,
): Promise<Answer<Name>> {
  const valid = parseOrThrow<unknown>(OPERATIONS[op].args, args, `the ${op} request`);
  return HANDLERS[op](valid as Args<Name>, call);
}

/** Handles one request. Its handler starts synchronously, which keeps requests in order. */
export async function answer(
  { header, body }: Frame,
  services: Services,
  signal: AbortSignal,
): Promise<WithBody<unknown>> {
  const { op, args, acks = [] } = parseOrThrow(requestSchema, header, "the request");
  const acknowledge = (): void => {
    for (const { key, id } of acks) {
      services.sessions.use(key, (session) => session.acknowledge(id));
    }
  };
  // Defer removing acknowledged records, so that it does not delay the command's start.
  if (op === "exec" && acks.length > 0) setImmediate(acknowledge);
  else acknowledge();
  if (!isOperation(op)) {
    throw new Error(`toolsrv ${VERSION} has no operation ${JSON.stringify(op)}; update it`);
  }
  return await perform(op, args, { ...services, body, signal });
}
