import { homedir } from "node:os";
import { setImmediate } from "node:timers";
import { NO_BYTES } from "../../lib/base/bytes.ts";
import { messageOf, UserError } from "../../lib/base/errors.ts";
import { type HostFacts, probeHost } from "../../lib/host/facts.ts";
import { VERSION } from "../../lib/base/version.ts";
import type { TargetFacts } from "../../lib/sandbox/contract/sandbox.ts";
import { policyPath } from "../../lib/sandbox/grants/named_paths.ts";
import { instructionsAbove } from "../../lib/sandbox/instruction_files.ts";
import type { Sandboxes } from "../../lib/sandbox/sandboxes.ts";
import type { Message } from "../../lib/toolclient/message.ts";
import {
  type Answer,
  type Args,
  checked,
  type OperationName,
  OPERATIONS,
  requestSchema,
  type WithBody,
} from "../../lib/protocol/operations.ts";
import { explained } from "../execs/file_errors.ts";
import type { Workbenches } from "../execs/tool_sessions.ts";

export interface Services {
  readonly benches: Workbenches;
  facts(): Promise<TargetFacts>;
  readonly why: Sandboxes["why"];
}

interface Call extends Services {
  readonly body: Uint8Array;
  /** Aborts when nobody waits for the answer any more. The work goes on. */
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
  describe: ({ key, sandbox: wanted }, { benches }) =>
    benches.use(key, async (bench) => {
      const { sandbox } = await bench.slot.acquire(wanted);
      const above = instructionsAbove(sandbox.report.workspace);
      const report = { ...sandbox.report, ...above.length > 0 && { instructionsAbove: above } };
      return plain({ host: hostFacts ??= probeHost(), sandbox: report });
    }),
  exec: (args, { benches, signal }) => benches.use(args.key, (bench) => bench.exec(args, signal)),
  progress: async ({ key, id, window }, { benches, signal }) =>
    await benches.use(key, (bench) => bench.progress(id, window, signal)) ?? nothing(),
  kill: ({ key, id }, { benches }) => benches.use(key, (bench) => bench.kill(id)).then(nothing),
  read: ({ key, sandbox: wanted, path, offset, length }, { benches, signal }) =>
    benches.use(key, async (bench) => {
      const { sandbox } = await bench.slot.running(wanted, signal);
      const reading = sandbox.files.read(path, offset, length, signal);
      const { data, size } = await explained(sandbox, "read", path, reading);
      return { result: { size }, body: data };
    }),
  write: (args, { benches, body, signal }) =>
    benches.use(args.key, (bench) => bench.write(args, body, signal)).then(plain),
  outcome: ({ key, id }, { benches, signal }) =>
    benches.use(key, (bench) => bench.outcome(id, signal)).then(plain),
  audit: ({ key }, { benches }) => benches.use(key, (bench) => bench.audit()).then(plain),
  checkpoint: ({ key, sandbox }, { benches, signal }) =>
    benches.use(
      key,
      async (bench) => plain(await (await bench.checkpoints()).take(sandbox, signal)),
    ),
  diff: ({ key, before, after }, { benches }) =>
    benches.use(key, async (bench) => {
      const text = await (await bench.checkpoints()).diff(before, after);
      return { result: null, body: new TextEncoder().encode(text) };
    }),
  restore: ({ key, sandbox, before, after }, { benches }) =>
    benches.use(
      key,
      async (bench) => plain(await (await bench.checkpoints()).restore(sandbox, before, after)),
    ),
  allow: ({ key, pattern }, { benches }) =>
    benches.use(key, ({ slot }) => slot.allow(pattern)).then(nothing),
  denials: ({ key, failure }, { benches }) =>
    benches.use(key, ({ slot }) => slot.sandbox?.denials(failure) ?? []).then(plain),
  why: ({ sandbox: { request, context }, question }, { why }) =>
    why(request, context, question).then(plain),
  freeze: ({ key, sandbox }, { benches }) =>
    benches.use(key, ({ slot }) => slot.freeze(sandbox)).then(nothing),
  thaw: ({ key }, { benches }) =>
    benches.use(key, async ({ slot }) => plain(await slot.thaw() ? null : false as const)),
  stop: ({ key }, { benches }) => benches.use(key, (bench) => bench.stop()).then(nothing),
  discard: ({ key }, { benches }) => benches.use(key, (bench) => bench.discard()).then(nothing),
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
  const valid = checked<unknown>(OPERATIONS[op].args, args, `the ${op} request`);
  return HANDLERS[op](valid as Args<Name>, call);
}

/** Carries out one request, which has begun by the time this returns. */
export async function answer(
  { header, body }: Message,
  services: Services,
  signal: AbortSignal,
): Promise<Message> {
  const { op, args, acks = [] } = checked(requestSchema, header, "the request");
  const acknowledge = (): void => {
    for (const { key, id } of acks) services.benches.use(key, (bench) => bench.acknowledge(id));
  };
  // Old records are removed while a new command starts, and not before.
  if (op === "exec" && acks.length > 0) setImmediate(acknowledge);
  else acknowledge();
  if (!isOperation(op)) {
    throw new Error(`toolsrv ${VERSION} has no operation ${JSON.stringify(op)}; update it`);
  }
  const answered = await perform(op, args, { ...services, body, signal });
  return { header: { result: answered.result }, body: answered.body };
}
