import * as z from "zod";
import { MAX_FILE_BYTES } from "../sandbox/contract/sandbox.ts";
import { ACTIONS } from "../sandbox/explain/explanation.ts";
import { parseHostPattern } from "../policy/host_patterns.ts";
import { sandboxRequestSchema } from "../policy/schema.ts";
import { hostFactsSchema, sandboxReportSchema, targetFactsSchema } from "./reports.ts";

/** Goes up when a change would mislead the other side. A new operation does not need it. */
export const PROTOCOL_VERSION = 1;

/** The longest delay that a timer takes: about 24 days. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** The `facts` file. */
export const identitySchema = z.object({
  protocol: z.int(),
  version: z.string(),
  /** New at each start of toolsrv. */
  instance: z.string(),
  pid: z.int(),
});
export type Identity = z.output<typeof identitySchema>;

const name = z.string().regex(/^[\w.-]{1,64}$/, "use 1 to 64 letters, digits, _, . or -");
/** Names a batch of audit notices. The `@` keeps it apart from every id of a client. */
const receipt = z.string().regex(/^@[\w-]{1,63}$/);
const checkpoint = z.string().regex(/^[0-9a-f]{64}$/, "it is not the id of a checkpoint");
export const count = z.int().nonnegative();
export const text = z.string().refine(
  (value) => !value.includes("\0"),
  "it must not hold a NUL byte",
);

const sandbox = z.strictObject({
  request: sandboxRequestSchema,
  context: z.strictObject({
    env: z.record(z.string(), z.string()),
    privatePaths: z.array(z.string()),
  }),
});
export type WantedSandbox = z.output<typeof sandbox>;

const window = z.strictObject({
  offset: count,
  maxBytes: count,
  tailBytes: count.optional(),
  waitMs: z.number().nonnegative().optional(),
});

export const execStateSchema = z.discriminatedUnion("state", [
  z.object({ state: z.literal("running") }),
  z.object({
    state: z.literal("exited"),
    code: z.int(),
    killedBy: z.enum(["timeout", "stop"]).optional(),
  }),
  z.object({ state: z.literal("lost"), reason: z.string() }),
]);

const denials = z.array(z.object({ message: z.string(), allow: z.string().optional() }));
const question = z.strictObject({ action: z.enum(ACTIONS), target: text });

/** The body is the output, then the tail. */
const progress = z.object({
  status: execStateSchema,
  outputBytes: count,
  size: count,
  dropped: count,
  notices: z.array(z.string()),
  denials: denials.default([]),
});

export const writeOutcomeSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("written"), created: z.boolean() }),
  z.object({ kind: z.literal("failed"), code: z.string(), message: z.string() }),
]);

const outcome = z.union([z.object({ kind: z.enum(["unknown", "exec"]) }), writeOutcomeSchema]);

/** Arguments are strict, so that a toolsrv refuses what it is too old to honour. */
function operation<Shape extends z.ZodRawShape, Result extends z.ZodType>(
  args: Shape,
  result: Result,
): { args: z.ZodObject<Shape, z.core.$strict>; result: Result } {
  return { args: z.strictObject(args), result };
}

/** All that a client can ask of toolsrv. docs/toolsrv.md describes each. */
export const OPERATIONS = {
  facts: operation({}, targetFactsSchema),
  checkFolder: operation({ path: text }, z.null()),
  describe: operation(
    { key: name, sandbox },
    z.object({ host: hostFactsSchema, sandbox: sandboxReportSchema }),
  ),
  exec: operation({
    key: name,
    sandbox,
    id: name,
    command: text,
    timeoutMs: z.number().positive().max(MAX_DELAY_MS, "the most is 24 days").optional(),
    window,
  }, progress),
  progress: operation({ key: name, id: name, window }, progress.nullable()),
  kill: operation({ key: name, id: name }, z.null()),
  read: operation(
    { key: name, sandbox, path: text, offset: count, length: count.max(MAX_FILE_BYTES) },
    z.object({ size: count }),
  ),
  write: operation(
    { key: name, sandbox, id: name, path: text, ifSha256: z.string().optional() },
    outcome,
  ),
  outcome: operation({ key: name, id: name }, outcome),
  audit: operation({ key: name }, z.array(z.object({ receipt, notices: z.array(z.string()) }))),
  checkpoint: operation(
    { key: name, sandbox },
    z.object({ id: checkpoint, notices: z.array(z.string()) }),
  ),
  /** The body is the diff. */
  diff: operation({ key: name, before: checkpoint, after: checkpoint }, z.null()),
  restore: operation(
    { key: name, sandbox, before: checkpoint, after: checkpoint },
    z.object({ files: count, kept: z.string().optional() }),
  ),
  allow: operation(
    { key: name, pattern: text.refine(parseHostPattern, "use HOST, HOST:PORT or *.DOMAIN") },
    z.null(),
  ),
  denials: operation({ key: name, failure: z.string().optional() }, denials),
  why: operation(
    { sandbox, question },
    z.object({
      ...question.shape,
      allowed: z.boolean(),
      reason: z.string(),
      change: z.string().optional(),
    }),
  ),
  freeze: operation({ key: name, sandbox }, z.null()),
  thaw: operation({ key: name }, z.literal(false).nullable()),
  stop: operation({ key: name }, z.null()),
  discard: operation({ key: name }, z.null()),
  /** Carries acknowledgements when no other call does. */
  ping: operation({}, z.null()),
};

export type OperationName = keyof typeof OPERATIONS;
export type Args<Name extends OperationName> = z.output<typeof OPERATIONS[Name]["args"]>;
export type Result<Name extends OperationName> = z.output<typeof OPERATIONS[Name]["result"]>;

export interface WithBody<T> {
  readonly result: T;
  readonly body: Uint8Array;
}
export type Answer<Name extends OperationName> = WithBody<Result<Name>>;

const acknowledgement = z.object({ key: name, id: z.union([name, receipt]) });
export type Acknowledgement = z.output<typeof acknowledgement>;

export function isAcknowledgement(value: Acknowledgement): boolean {
  return acknowledgement.safeParse(value).success;
}

/** A request's header. */
export const requestSchema = z.strictObject({
  op: z.string(),
  args: z.unknown(),
  acks: z.array(acknowledgement).optional(),
});

/** `value`, or an error that names each bad field of `what`. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.slice(0, 5).map(({ path, message }) =>
    path.length > 0 ? `${path.join(".")}: ${message}` : message
  );
  throw new Error(`${what} is not valid: ${faults.join("; ")}`);
}
