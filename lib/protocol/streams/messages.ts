/** The frames of a stream file. docs/reference/toolsrv.md describes each. */
import * as z from "zod";
import { text } from "../../policy/schema.ts";
import { count } from "../execs.ts";
import { wireErrorSchema } from "../wire_error.ts";

const cells = z.int().min(1).max(0xffff);
export const terminalSizeSchema = z.strictObject({ columns: cells, rows: cells });
/** The program is looked up on the sandbox's `PATH`. One that cannot start exits 126 or 127. */
const argv = z.array(text).min(1);
const env = z.record(text, text).optional();

export const terminalSchema = terminalSizeSchema.extend({
  /** Defaults to an interactive shell. */
  argv: argv.optional(),
  /** Added to the sandbox's environment, mainly for `TERM`. */
  env,
  /** Give stderr a pipe of its own, for a caller whose stderr is not its terminal. */
  separateStderr: z.boolean().optional(),
});

export const processSchema = z.strictObject({
  argv,
  /** Defaults to where commands start. */
  cwd: text.optional(),
  /** Added to the sandbox's environment. */
  env,
  /** Give the process a stdin to write to, instead of an empty one. */
  stdin: z.boolean().optional(),
  /** Count the stdin bytes that the process reads. If it closes stdin, writes wait for its exit. */
  countInput: z.boolean().optional(),
  /** Give stdout and stderr one pipe, which keeps their order. */
  mergeOutput: z.boolean().optional(),
  /** Put stand-ins for the workspace's secrets in the output, which a model will read. */
  masked: z.boolean().optional(),
});

/** The frames that a client sends. The `args` of `open` are parsed by the file that is served. */
export const streamRequestSchema = z.discriminatedUnion("op", [
  z.strictObject({ op: z.literal("open"), args: z.unknown() }),
  z.strictObject({ op: z.enum(["input", "endInput"]) }),
  /** Closes a socket, or hangs a terminal up. */
  z.strictObject({ op: z.literal("close") }),
  z.strictObject({ op: z.literal("killTree") }),
  z.strictObject({ op: z.literal("credit"), bytes: count }),
  z.strictObject({ op: z.literal("resize"), size: terminalSizeSchema }),
  z.strictObject({
    op: z.literal("signal"),
    signal: z.enum(["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"]),
  }),
]);
export type StreamRequest = z.output<typeof streamRequestSchema>;

/** The frames that the server sends. */
export const eventSchema = z.discriminatedUnion("op", [
  z.object({ op: z.literal("opened"), recording: z.string().optional() }),
  z.object({ op: z.literal("output"), stream: z.enum(["stdout", "stderr"]) }),
  z.object({ op: z.literal("credit"), bytes: count }),
  z.object({ op: z.literal("exit"), code: count, inputTaken: count.optional() }),
  z.object({ op: z.literal("killed") }),
  z.object({ op: z.literal("end") }),
  z.object({ op: z.literal("failed"), error: wireErrorSchema }),
]);
export type StreamEvent = z.output<typeof eventSchema>;

/** The requests to a running process, the same through toolsrv and directly to a guest. */
export type ProcessRequest = Exclude<StreamRequest, { op: "open" | "killTree" }>;
export type ProcessEvent = Extract<StreamEvent, { op: "output" | "credit" | "exit" | "end" }>;
