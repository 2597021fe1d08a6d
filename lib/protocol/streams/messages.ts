/** The frames of a stream file. docs/toolsrv.md describes each. */
import * as z from "zod";
import { concat, NO_BYTES } from "../../base/bytes.ts";
import { encodeHead } from "../../base/frames.ts";
import { count, text } from "../operations.ts";
import { wireErrorSchema } from "../wire_error.ts";

const cells = z.int().min(1).max(0xffff);
const size = { columns: cells, rows: cells };
const argv = z.array(text).min(1);
const env = z.record(text, text).optional();

export const terminalSchema = z.strictObject({
  ...size,
  argv: argv.optional(),
  env,
  separateStderr: z.boolean().optional(),
});

export const processSchema = z.strictObject({
  argv,
  cwd: text.optional(),
  env,
  stdin: z.boolean().optional(),
  countInput: z.boolean().optional(),
  mergeOutput: z.boolean().optional(),
});

/** From the client. Each file has its own `args` for `open`. */
export const orderSchema = z.discriminatedUnion("op", [
  z.strictObject({ op: z.literal("open"), args: z.unknown() }),
  z.strictObject({ op: z.enum(["input", "endInput", "close", "killTree"]) }),
  z.strictObject({ op: z.literal("credit"), bytes: count }),
  z.strictObject({ op: z.literal("resize"), size: z.strictObject(size) }),
  z.strictObject({
    op: z.literal("signal"),
    signal: z.enum(["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"]),
  }),
]);
export type Order = z.output<typeof orderSchema>;

/** From the server. */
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

export function encodeFrame(header: object, body: Uint8Array = NO_BYTES): Uint8Array {
  return concat([encodeHead(header, body.length), body]);
}
